#include "engine/nn/parameters.h"

#include <cmath>

#include "kernels/base/error.h"

namespace holdfast {
namespace {

// visit(index in the file's layout, index in the flat buffer) for each value. Anything but filters is one of 1x1.
template <class Visit>
void for_each_value(const Parameters::Entry& entry, int64_t rows, const Visit& visit) {
  const Shape &saved = entry.saved_shape, &placed = entry.slot.shape;
  const int64_t taps = saved.rank() == 4 ? saved[2] * saved[3] : 1;
  const int64_t inputs = saved.row_size() / taps, padded_inputs = placed.row_size() / taps;
  for (int64_t out = 0, index = 0; out < rows; ++out) {
    for (int64_t in = 0; in < inputs; ++in) {
      for (int64_t tap = 0; tap < taps; ++tap)
        visit(index++, entry.slot.offset + (out * taps + tap) * padded_inputs + in);
    }
  }
}

}  // namespace

void require_floats(const TensorFile& file, const std::string& name, const Shape& shape) {
  const HostTensor& tensor = file.at(name);
  const auto wanted = shape.extents();
  if (!std::equal(wanted.begin(), wanted.end(), tensor.shape.begin(), tensor.shape.end())) {
    fail(ErrorKind::data, "{}: {} has the shape [{}], but this network needs {}", file.origin, name,
         fmt::join(tensor.shape, ", "), shape.to_string());
  }
  if (!tensor.is_floating())
    fail(ErrorKind::data, "{}: {} is of type {}, not floating-point", file.origin, name, tensor.dtype);
}

std::vector<float> checked_floats(const TensorFile& file, const std::string& name, const Shape& shape) {
  require_floats(file, name, shape);
  std::vector<float> values = file.at(name).floats();
  int faults = 0;  // with no early exit, the loop runs on vectors
  for (const float value : values) faults |= std::isfinite(value) ? 0 : 1;
  if (faults != 0) fail(ErrorKind::data, "{}: {} holds values that are not finite", file.origin, name);
  return values;
}

HostTensor Parameters::Entry::take(std::span<const float> flat) const {
  std::vector<float> values(saved_shape.size());
  for_each_value(*this, saved_shape[0], [&](int64_t saved, int64_t placed) { values[saved] = flat[placed]; });
  return HostTensor::of_floats(saved_shape.extents(), values);
}

void Parameters::Entry::place(std::span<const float> values, std::span<float> flat) const {
  for_each_value(*this, std::ssize(values) / saved_shape.row_size(),
                 [&](int64_t saved, int64_t placed) { flat[placed] = values[saved]; });
}

Parameters::Slot Parameters::add(std::string name, const Shape& saved_shape, const Shape& device_shape, Role role) {
  entries_.push_back({std::move(name), saved_shape, {size_, device_shape}, role});
  size_ += device_shape.size();
  return entries_.back().slot;
}

void Parameters::allocate(Device& device) {
  buffer_ = Buffer(device, {size_}, DType::f32, {"the network", "lower --width"});
  buffer_.keep_bf16_copy();
}

int64_t Parameters::count() const {
  int64_t total = 0;
  for (const Entry& entry : entries_) total += entry.saved_shape.size();
  return total;
}

Range Parameters::range_of(Role role) const {
  Range range{};
  for (const Entry& entry : entries_) {
    if (entry.role != role) continue;
    range = {range.empty() ? entry.slot.offset : range.begin, entry.slot.offset + entry.slot.shape.size()};
  }
  return range;
}

void Parameters::load(const TensorFile& file, const std::function<std::vector<float>(const Entry&)>& initial) {
  std::vector<float> flat(size_);
  for (const Entry& entry : entries_) {
    std::vector<float> values = file.find(entry.name) == nullptr ? initial(entry) : std::vector<float>();
    if (values.empty()) values = checked_floats(file, entry.name, entry.saved_shape);
    entry.place(values, flat);
  }
  buffer_.upload(std::as_bytes(std::span(flat)));
}

void Parameters::save(TensorFile& file) const {
  const std::vector<float> flat = buffer_.download<float>();
  for (const Entry& entry : entries_) file.tensors[entry.name] = entry.take(flat);
}

}  // namespace holdfast
