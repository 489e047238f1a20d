// iCaRL (Rebuffi, Kolesnikov, Sperl and Lampert, "Incremental Classifier and Representation Learning", CVPR 2017).
//
// Each class has a sigmoid output g. On new images and exemplars alike, the task's classes learn the labels, and the
// old ones keep the outputs q of the network as it was before the task (Algorithm 3):
//
//   L = the sum over the task's classes c of BCE(g_c, y = c) + the sum over old classes c of BCE(g_c, q_c)
//
// Those outputs only shape the features, and are the second head here. An image gets the class whose exemplars have
// the nearest mean (Algorithm 1). Features and means have unit length, so that is the class with the largest
// mean . features: a linear head, which is the first one, and is written after each task.
//
// Without --tasks a class may come again in a later domain. It then learns the labels again, and gains another set of
// exemplars. `tuned` replays a whole batch of them at each step, and leaves no slot of the memory empty.
#include <cmath>
#include <map>
#include <numeric>

#include "methods/core/method.h"
#include "methods/core/replay_slots.h"
#include "methods/core/seen_classes.h"

namespace holdfast {
namespace {

struct IcarlOptions : ReplayOptions {
  // The paper's for CIFAR-100. Its rate of 2 and weight decay of 1e-5 are for a loss that is also a mean over the 100
  // outputs.
  IcarlOptions() {
    epochs = 70;
    batch_size = 128;
    lr = 0.02;
    lr_schedule = LrSchedule::step;
    momentum = 0.9;
    weight_decay = 0.001;
  }

  // The paper shuffles the exemplars in with the new images, so an epoch shows each of them once.
  void resolve_defaults(OptionList& list, int64_t steps_per_epoch) const {
    if (variant == Variant::tuned) return;
    const int64_t per_step = std::clamp<int64_t>(ceil_div(buffer_size, steps_per_epoch), 1, batch_size);
    list.suggest("replay-batch-size", std::to_string(per_step));
  }
};

// log(1 + exp(z)), with no overflow.
Tensor softplus(const Tensor& z) {
  const Tensor shift = relu(z.detach());
  return shift + log(exp(z - shift) + exp(-1 * shift));
}

Tensor sigmoid(const Tensor& z) { return exp(z - softplus(z)); }

using Features = std::vector<float>;

Features unit(Features vector) {
  const double length = std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
  for (float& value : vector) value = length > 0 ? static_cast<float>(value / length) : 0;
  return vector;
}

Features mean_of(const std::vector<Features>& images) {
  std::vector<double> sum(images[0].size());
  for (const Features& image : images) std::ranges::transform(sum, image, sum.begin(), std::plus());
  for (double& value : sum) value /= static_cast<double>(images.size());
  return {sum.begin(), sum.end()};
}

// Algorithm 4: each next exemplar is the image that brings the exemplars' mean nearest to that of all the images.
std::vector<size_t> herd(const std::vector<Features>& images, size_t count) {
  const Features mean = mean_of(images);
  Features missing(mean.size());  // k x the mean, less the first k - 1 exemplars
  const auto distance = [&](size_t image) {
    return std::transform_reduce(missing.begin(), missing.end(), images[image].begin(), 0.0, std::plus(),
                                 [](double a, double b) { return (a - b) * (a - b); });
  };
  std::vector<size_t> order(images.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<double> distances(images.size());
  for (size_t k = 0; k < count; ++k) {
    std::ranges::transform(missing, mean, missing.begin(), std::plus());
    std::transform(order.begin() + k, order.end(), distances.begin() + k, distance);
    std::swap(order[k], order[std::min_element(distances.begin() + k, distances.end()) - distances.begin()]);
    std::ranges::transform(missing, images[order[k]], missing.begin(), std::minus());
  }
  order.resize(count);
  return order;
}

class Icarl final : public Method {
 public:
  Icarl(Context& context, const IcarlOptions& options)
      : Method(context, options, /*heads=*/2),
        options_(options),
        classes_(context),
        memory_(context, options.buffer_size, kNoLogits),
        ranks_(options.buffer_size),
        teacher_(net_.clone()) {}

  std::vector<std::string_view> terms() const override { return {"classification", "distillation"}; }
  double step_cost(int task) const override {
    return task == 0 ? 1 : 1.3 * (1 + 1.0 * options_.replay_batch_size / options_.batch_size);
  }

  void begin_task() override {
    Method::begin_task();
    classes_.begin_task();
  }

  Loss step(Step& step, const Batch& batch) override {
    const Replay exemplars = memory_.draw(step, "replay", options_.replay_batch_size);
    const auto [x_new, x_old] = context_.augment(batch, exemplars);
    const Tensor x = concat({x_new, x_old}), labels = joined_labels(batch, exemplars);
    const Tensor z = net_.forward(statistics(), x)[0].z2, softplus_z = softplus(z);

    const auto binary_cross_entropy = [&](const Tensor& target, bool (SeenClasses::*counts)(int64_t) const) {
      const Tensor mask = step.input<float>(context_.outputs(), std::bind_front(counts, &classes_));
      return mean_over_images(sum_each_row(mask * (softplus_z - target * z)), labels);
    };
    Loss loss;
    loss.add("classification", 1, binary_cross_entropy(one_hot(labels, context_.outputs()), &SeenClasses::is_current));
    if (classes_.has_old()) {
      const Tensor q = sigmoid(teacher_.forward(Statistics::running, x)[0].z2.detach());
      loss.add("distillation", 1, binary_cross_entropy(q, &SeenClasses::is_old));
    }
    update(gradient(loss, net_.parameters(step)));
    return loss;
  }

  // Algorithm 2.
  void end_task() override {
    const Classes learnt = features_by_class(context_.task().train, [&](Step& step, std::span<const int32_t> rows) {
      return context_.images().batch(step, rows);
    });
    std::vector<int32_t> rows, ranks;
    for (const auto& [label, count] : reduce_exemplars(learnt)) {
      const Images& images = learnt.at(label);
      for (int32_t rank = 0; const size_t image : herd(images.features, count)) {
        rows.push_back(images.ids[image]);
        ranks.push_back(rank++);
      }
    }
    add_exemplars(rows, ranks);

    Classes exemplars = features_by_class(memory_.in_use(), [&](Step& step, std::span<const int32_t> slots) -> Batch {
      return memory_.read(step, "exemplars", slots);
    });
    exemplars.insert(learnt.begin(), learnt.end());  // for a class that gets no slot, its images stand in
    write_means(exemplars);
    teacher_.copy_from(net_);
  }

  int64_t parameter_count() const override { return 2 * net_.parameter_count(); }

 private:
  struct Images {
    std::vector<int32_t> ids;        // rows of the data, or slots of the memory
    std::vector<Features> features;  // of unit length
  };
  using Classes = std::map<int32_t, Images>;  // by label

  void visit_state(State& state) override {
    classes_.visit_state(state);
    memory_.visit_state(state);
    state.numbers("memory/ranks", ranks_, {0, std::max(memory_.capacity(), 1)});
    state.require(std::ssize(ranks_) == memory_.capacity(), "memory/ranks");
    state.number("memory/sets", sets_);
    state.network("teacher", teacher_);
  }

  std::array<TensorSpec, 2> means_head() const { return net_.architecture().head_tensors(net_.graph()); }

  Classes features_by_class(std::span<const int32_t> ids,
                            const std::function<Batch(Step&, std::span<const int32_t>)>& batch_of) {
    const int64_t width = means_head()[0].shape[1];  // without the padding
    Classes classes;
    while (!ids.empty()) {
      const auto some = ids.first(std::min<size_t>(options_.batch_size, ids.size()));
      ids = ids.subspan(some.size());
      Step& step = context_.begin_closing_step();
      const Batch batch = batch_of(step, some);
      const Tensor features = net_.forward(Statistics::running, context_.pipeline().unaugmented(batch))[0].features;
      assign(step.output(features.shape()), features);
      const std::span<const int32_t> fed = step.host_values<int32_t>(batch.labels);
      const std::vector<int32_t> labels(fed.begin(), fed.end());
      context_.executor().submit();

      const std::span<const float> values = context_.executor().collect();
      for (size_t i = 0; i < some.size(); ++i) {
        const auto own = values.subspan(i * net_.feature_count(), width);
        classes[labels[i]].ids.push_back(some[i]);
        classes[labels[i]].features.push_back(unit({own.begin(), own.end()}));
      }
    }
    return classes;
  }

  // Algorithm 5: every set keeps its first capacity / sets exemplars, or in `tuned` as many as there is room for.
  // Returns how many each of the new sets may have.
  std::map<int32_t, size_t> reduce_exemplars(const Classes& learnt) {
    struct Claim {
      int32_t rank, slot, new_label;
    };
    std::vector<Claim> claims;
    for (const int32_t slot : memory_.in_use()) claims.push_back({ranks_[slot], slot, 0});
    for (const auto& [label, images] : learnt) {
      for (int32_t rank = 0; rank < std::ssize(images.ids); ++rank) claims.push_back({rank, ReplaySlots::kSkip, label});
    }
    std::ranges::stable_sort(claims, {}, &Claim::rank);

    sets_ += std::ssize(learnt);
    const int64_t per_set = memory_.capacity() / (is(Variant::tuned) ? 1 : sets_);
    std::map<int32_t, size_t> counts;
    for (int64_t taken = 0; const auto& [rank, slot, new_label] : claims) {
      const bool is_granted = taken++ < memory_.capacity() && rank < per_set;
      if (is_granted && slot == ReplaySlots::kSkip) ++counts[new_label];
      if (!is_granted && slot != ReplaySlots::kSkip) memory_.release(slot);
    }
    return counts;
  }

  void add_exemplars(std::span<const int32_t> rows, std::span<const int32_t> ranks) {
    std::vector<int32_t> slots;
    for (int32_t slot = 0; slots.size() < rows.size(); ++slot) {
      if (memory_.tasks()[slot] != ReplaySlots::kUnused) continue;
      ranks_[slot] = ranks[slots.size()];
      slots.push_back(slot);
    }
    memory_.store(slots, rows);
  }

  // An old class with no exemplar left keeps the mean that it had. One that was never seen cannot win.
  void write_means(const Classes& exemplars) {
    constexpr float kUnseenBias = -1000;
    const auto [weight, bias] = means_head();
    Features weights(weight.shape.size()), biases(context_.outputs());
    std::vector<int> rows(context_.outputs());
    for (int output = 0; output < context_.outputs(); ++output) {
      const auto found = exemplars.find(output);
      if (found != exemplars.end()) {
        std::ranges::copy(unit(mean_of(found->second.features)), &weights[output * weight.shape[1]]);
      }
      biases[output] = classes_.is_seen(output) ? 0 : kUnseenBias;
      rows[output] = classes_.is_seen(output) && found == exemplars.end() ? Model::kNewRow : output;
    }
    net_.copy_head_rows({.tensors = {{weight.name, HostTensor::of_floats(weight.shape.extents(), weights)},
                                     {bias.name, HostTensor::of_floats(bias.shape.extents(), biases)}},
                         .origin = "the exemplars' means"},
                        rows);
  }

  IcarlOptions options_;
  SeenClasses classes_;
  ReplaySlots memory_;
  std::vector<int32_t> ranks_;  // of each slot's exemplar within its set, in the order of herding
  int64_t sets_ = 0;            // one for each class of each task so far
  Model teacher_;
};

}  // namespace

MethodRecipe icarl_recipe() { return recipe_for<Icarl>(IcarlOptions()); }

}  // namespace holdfast
