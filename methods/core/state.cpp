#include "methods/core/state.h"

#include "kernels/base/error.h"

namespace holdfast {

void State::require(bool fits, const std::string& name) const {
  if (!fits) fail(ErrorKind::data, "{}: {} does not fit the run's options", file_.origin, name);
}

void State::network(const std::string& name, Model& network) {
  for (Parameters* values : {&network.weight_table(), &network.statistics_table()}) {
    table(name, values->buffer(), *values);
  }
}

void State::per_parameter(const std::string& name, Buffer& buffer, Model& network) {
  if (buffer.exists()) table(name, buffer, network.weight_table());
}

void State::optimizer(const std::string& prefix, Optimizer& optimizer, Model& network) {
  for (auto& [name, values] : optimizer.state()) per_parameter(prefix + name, values, network);
  update_counts(prefix, optimizer);
}

void State::optimizer(const std::string& prefix, Optimizer& optimizer) {
  for (auto& [name, values] : optimizer.state()) buffer(prefix + name, values);
  update_counts(prefix, optimizer);
}

void State::update_counts(const std::string& prefix, Optimizer& optimizer) {
  std::vector<int64_t>& counts = optimizer.update_counts();
  if (const size_t groups = counts.size(); groups > 0) {
    numbers(prefix + "update_counts", counts);
    require(counts.size() == groups, prefix + "update_counts");
  }
}

void State::table(const std::string& name, Buffer& buffer, const Parameters& layout) {
  std::vector<float> flat = buffer.download<float>();
  for (const Parameters::Entry& entry : layout.entries()) {
    const std::string key = name + "/" + entry.name;
    if (saved_ != nullptr) {
      saved_->tensors[key] = entry.take(flat);
      continue;
    }
    const HostTensor& stored = file_.at(key);
    const auto shape = entry.saved_shape.extents();
    require(stored.shape.size() == shape.size() &&
                std::equal(shape.begin() + 1, shape.end(), stored.shape.begin() + 1) &&
                (is_of_head(entry.role) ? stored.shape[0] <= shape[0] : stored.shape[0] == shape[0]),
            key);
    entry.place(stored.floats(), flat);
  }
  if (saved_ == nullptr) buffer.upload(std::as_bytes(std::span(flat)));
}

void State::buffer(const std::string& name, Buffer& buffer) {
  if (!buffer.exists() || buffer.bytes() == 0) return;
  if (buffer.dtype() != DType::u8 && buffer.dtype() != DType::f32) {
    fail(ErrorKind::internal, "the state '{}' must be bytes or fp32", name);
  }
  const std::string dtype = buffer.dtype() == DType::u8 ? "U8" : "F32";
  const auto shape = buffer.shape().extents();
  std::vector<char> bytes = buffer.download<char>();
  if (saved_ != nullptr) {
    saved_->tensors[name] = {dtype, {shape.begin(), shape.end()}, {bytes.begin(), bytes.end()}};
    return;
  }
  const HostTensor& stored = file_.at(name);
  const size_t leading_axes = std::max<size_t>(shape.size(), 1) - 1;
  require(stored.dtype == dtype && stored.shape.size() == shape.size() && stored.bytes.size() <= bytes.size() &&
              std::equal(shape.begin(), shape.begin() + leading_axes, stored.shape.begin()),
          name);
  const size_t lines = stored.bytes.size() == bytes.size() ? 1 : buffer.shape().size() / shape.back();
  const size_t old_line = stored.bytes.size() / lines, new_line = bytes.size() / lines;
  for (size_t line = 0; line < lines; ++line) {
    std::copy_n(stored.bytes.data() + line * old_line, old_line, bytes.data() + line * new_line);
  }
  buffer.upload(std::as_bytes(std::span(bytes)));
}

std::vector<int64_t> State::integers(const std::string& name, std::vector<int64_t> values, Range allowed) {
  if (saved_ != nullptr) {
    const auto* bytes = reinterpret_cast<const char*>(values.data());
    saved_->tensors[name] = {"I64", {std::ssize(values)}, {bytes, bytes + values.size() * sizeof(int64_t)}};
    return values;
  }
  const HostTensor& stored = file_.at(name);
  require(stored.dtype == "I64", name);
  values.resize(stored.bytes.size() / sizeof(int64_t));
  std::copy(stored.bytes.begin(), stored.bytes.end(), reinterpret_cast<char*>(values.data()));
  for (const int64_t value : values) require(value >= allowed.begin && value < allowed.end, name);
  return values;
}

}  // namespace holdfast
