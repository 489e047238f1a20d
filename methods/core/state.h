// All that a run must remember, by name. One walk over it serves both to save and to load.
//
// Loading overlays a method that was just built. So where classes have been added since the save, the heads' new rows
// keep their initial values, in every copy of the network and in all state that follows its parameters.
#pragma once

#include "engine/models/model.h"
#include "engine/optim/optimizer.h"

namespace holdfast {

class State {
 public:
  static State saving_to(TensorFile& file) { return {file, &file}; }
  static State loading_from(const TensorFile& file) { return {file, nullptr}; }

  void network(const std::string& name, Model& network);
  // A value for each of the flat parameters of `network`. It is stored under their names, and so fits any device.
  void per_parameter(const std::string& name, Buffer& buffer, Model& network);
  // The state of the optimiser of `network`. Each part has its own name after the prefix.
  void optimizer(const std::string& prefix, Optimizer& optimizer, Model& network);
  // The same for an optimiser of other parameters.
  void optimizer(const std::string& prefix, Optimizer& optimizer);
  // Bytes or floats. The last axis may have grown since they were saved.
  void buffer(const std::string& name, Buffer& buffer);

  // Whole numbers, which a load holds to the range `allowed`.
  template <class Integer>
  void numbers(const std::string& name, std::vector<Integer>& values, Range allowed = kCounts) {
    const std::vector<int64_t> kept = integers(name, {values.begin(), values.end()}, allowed);
    values.assign(kept.begin(), kept.end());
  }
  template <class Integer>
  void number(const std::string& name, Integer& value, Range allowed = kCounts) {
    const std::vector<int64_t> kept = integers(name, {static_cast<int64_t>(value)}, allowed);
    require(kept.size() == 1, name);
    value = static_cast<Integer>(kept[0]);
  }
  // For what a loaded value must satisfy before it is used as an index.
  void require(bool fits, const std::string& name) const;

  // A method that does not list its state gets no checkpoints, rather than ones that would resume wrongly.
  void mark_incomplete() { is_complete_ = false; }
  bool is_complete() const { return is_complete_; }

 private:
  static constexpr Range kCounts{0, INT64_MAX};

  State(const TensorFile& file, TensorFile* saved) : file_(file), saved_(saved) {}

  void update_counts(const std::string& prefix, Optimizer& optimizer);
  void table(const std::string& name, Buffer& buffer, const Parameters& layout);
  std::vector<int64_t> integers(const std::string& name, std::vector<int64_t> values, Range allowed);

  const TensorFile& file_;
  TensorFile* saved_;  // null while loading
  bool is_complete_ = true;
};

}  // namespace holdfast
