#include "engine/autograd/tape.h"

#include <algorithm>

#include "engine/autograd/sum.h"
#include "engine/core/step.h"
#include "kernels/base/error.h"

namespace holdfast {

Loss& Loss::add(std::string_view name, double weight, const Tensor& value) {
  if (value.size() != 1)
    fail(ErrorKind::internal, "the loss term {} has the shape {}", name, value.shape().to_string());
  if (count_ == terms_.size()) fail(ErrorKind::internal, "a loss has at most {} terms", terms_.size());
  terms_[count_++] = {name, static_cast<float>(weight), value};
  return *this;
}

Tensor Gradient::dense() const {
  if (count == 1 && storage[0].values.size() == parameters.size() && storage[0].values.dtype() == DType::f32) {
    return storage[0].values.reshape(parameters.shape());
  }
  Sum sum(parameters.step().temporary(parameters.shape()));
  for (const Piece& piece : pieces()) sum.add(piece.values, 1, piece.at);
  return sum.finish();
}

Gradient gradient(const Loss& loss, const Tensor& parameters) {
  Tape& tape = parameters.step().tape();
  tape.backward(loss, {&parameters, 1});
  return tape.of(parameters);
}

void Tape::record(const Tensor& output, std::initializer_list<Tensor> inputs, const void* closure, size_t bytes,
                  void (*call)(const void*, Tape&)) {
  if (in_backward_) return;  // closures may use ordinary ops, but there are no second derivatives
  const auto first = static_cast<int64_t>(inputs_.size());
  inputs_.insert(inputs_.end(), inputs);
  entries_.push_back({output, {first, static_cast<int64_t>(inputs_.size())}, closures_.size(), call});
  closures_.resize(closures_.size() + round_up(bytes, alignof(void*)));
  std::memcpy(&closures_[entries_.back().closure], closure, bytes);
}

void Tape::clear_tape() {
  entries_.clear();
  inputs_.clear();
  closures_.clear();
  in_backward_ = false;
}

void Tape::backward(const Loss& loss, std::span<const Tensor> parameters) {
  parameters_.assign(parameters.begin(), parameters.end());
  blocks_.assign(step_.recording().blocks.size(), {});
  contributions_.clear();
  for (Entry& entry : entries_) {
    entry.wanted = std::any_of(inputs_.begin() + entry.inputs.begin, inputs_.begin() + entry.inputs.end,
                               [this](const Tensor& input) { return wants(input); });
    if (entry.wanted) blocks_[entry.output.block_].wanted = true;
  }

  in_backward_ = true;
  for (const Loss::Term& term : loss.terms()) {
    const bool stands_alone = block_elements(term.value) == 1;
    contribute(term.value, stands_alone ? Tensor() : Sum(step_.temporary({1}), 1).finish(), term.weight);
  }
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    if (entry->wanted && !contributions_to(entry->output).empty()) entry->call(&closures_[entry->closure], *this);
  }
  in_backward_ = false;
}

Gradient Tape::of(const Tensor& parameters) {
  Gradient gradient{parameters};
  int64_t end = 0;
  for (const Contribution& piece : contributions_to(parameters)) {
    if (piece.elements.begin < end || piece.weight != 1 || !piece.values.exists() ||
        gradient.count == gradient.storage.size()) {
      return Gradient::whole(parameters, total(parameters));
    }
    gradient.storage[gradient.count++] = {piece.elements.begin, piece.values};
    end = piece.elements.end;
  }
  return gradient;
}

bool Tape::wants(const Tensor& x) const {
  if (!x.exists() || x.detached_ || x.size() == 0) return false;
  return blocks_[x.block_].wanted || std::any_of(parameters_.begin(), parameters_.end(), [&](const Tensor& wanted) {
           return wanted.block_ == x.block_ && !wanted.elements().intersect(x.elements()).empty();
         });
}

int64_t Tape::block_elements(const Tensor& x) const {
  return static_cast<int64_t>(x.step().recording().blocks[x.block_].bytes / size_of(x.dtype()));
}

void Tape::contribute(const Tensor& x, const Tensor& values, float weight) {
  if (!wants(x)) return;
  int32_t& newest = blocks_[x.block_].newest;
  contributions_.push_back({x.elements(), values.exists() ? values.reshape({x.size()}) : values, weight, newest});
  newest = static_cast<int32_t>(contributions_.size() - 1);
}

void Tape::add(const Tensor& x, const Tensor& gradient, float weight) {
  gradient.step();  // an absent tensor here is a mistake, not a constant
  contribute(x, gradient, weight);
}

void Tape::forward(const Tensor& y, const Tensor& x, float weight) {
  if (block_elements(x) > 1 && constant(y)) return add(x, total(y), weight);
  for (const Contribution& piece : contributions_to(y))
    contribute(x.part(piece.elements), piece.values, weight * piece.weight);
}

Tensor Tape::slot(const Tensor& x) {
  if (!x.exists()) return {};
  Tensor place;
  if (wants(x) && contributions_to(x).empty()) {
    Tensor& home = blocks_[x.block_].home;
    if (!home.exists()) home = step_.temporary({block_elements(x)}, x.dtype());
    place = home.part(x.offset_, x.shape());
  } else {
    place = step_.temporary_like(x);
  }
  contribute(x, place, 1);
  return place;
}

Tensor Tape::filled_slot(const Tensor& x) {
  const Tensor& home = blocks_[x.block_].home;
  const auto is_at_home = [&](const Contribution& piece) {
    return home.exists() && piece.values.exists() && piece.values.block_ == home.block_;
  };
  const auto pieces = contributions_to(x);
  if (pieces.size() != 1 || !is_all_of(pieces[0], x) || !is_at_home(pieces[0])) return {};
  const bool is_shared = std::count_if(contributions_.begin(), contributions_.end(), is_at_home) > 1;
  return is_shared ? Tensor() : pieces[0].values.reshape(x.shape());
}

std::span<const Tape::Contribution> Tape::contributions_to(const Tensor& y) {
  gathered_.clear();
  for (int32_t i = blocks_[y.block_].newest; i >= 0; i = contributions_[i].next) {
    const auto& [elements, values, weight, next] = contributions_[i];
    const Range shared = elements.intersect(y.elements());
    if (shared.empty()) continue;
    gathered_.push_back({{shared.begin - y.offset_, shared.end - y.offset_},
                         values.slice({shared.begin - elements.begin, shared.end - elements.begin}),
                         weight,
                         i});
  }
  std::sort(gathered_.begin(), gathered_.end(), [](const Contribution& a, const Contribution& b) {
    return std::pair(a.elements.begin, a.next) < std::pair(b.elements.begin, b.next);
  });

  size_t kept = 0;
  for (const Contribution& piece : gathered_) {
    Contribution* last = kept > 0 ? &gathered_[kept - 1] : nullptr;
    const bool follows = last && last->elements.end == piece.elements.begin && last->weight == piece.weight;
    if (const Tensor both = follows ? last->values.joined_with(piece.values) : Tensor(); both.exists()) {
      *last = {{last->elements.begin, piece.elements.end}, both, piece.weight};
    } else {
      gathered_[kept++] = piece;
    }
  }
  return {gathered_.data(), kept};
}

bool Tape::is_all_of(const Contribution& contribution, const Tensor& y) const {
  return contribution.values.exists() && contribution.values.dtype() == y.dtype() && contribution.weight == 1 &&
         contribution.elements.size() == y.size();
}

Tensor Tape::total(const Tensor& y) {
  const auto pieces = contributions_to(y);
  if (pieces.size() == 1 && is_all_of(pieces[0], y)) return pieces[0].values.reshape(y.shape());
  float constant = 0;
  for (const Contribution& piece : pieces) constant += piece.values.exists() ? 0 : piece.weight;
  Sum sum(step_.temporary_like(y), constant);
  for (const Contribution& piece : pieces) {
    if (piece.values.exists()) sum.add(piece.values, piece.weight, piece.elements.begin);
  }
  return sum.finish();
}

std::array<Tensor, 2> Tape::total_in_two(const Tensor& y) {
  const auto pieces = contributions_to(y);
  if (pieces.size() == 2 && is_all_of(pieces[0], y) && is_all_of(pieces[1], y)) {
    return {pieces[0].values.reshape(y.shape()), pieces[1].values.reshape(y.shape())};
  }
  return {total(y), Tensor()};
}

std::optional<float> Tape::constant(const Tensor& y) {
  float sum = 0;
  for (const Contribution& piece : contributions_to(y)) {
    if (piece.values.exists()) return std::nullopt;
    sum += piece.weight;
  }
  return sum;
}

}  // namespace holdfast
