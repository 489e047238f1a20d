// cuDNN's backend API, as far as a convolution needs it: from a task to candidate plans, and from a plan to a launch.
// Plans can be built for a described card with no GPU present, which is how the tests check them.
#pragma once

#include <cudnn.h>

#include <optional>
#include <string>
#include <vector>

#include "kernels/backend/cuda/cuda.h"
#include "kernels/conv/cudnn_task.h"

namespace holdfast::kernels {

// "9.19.0". Throws, naming the cause, if the library cannot be loaded. Needs no GPU.
std::string cudnn_version();

// A backend descriptor. It keeps alive the descriptors that were set on it.
class Descriptor;

struct CudnnPlan {
  std::shared_ptr<Descriptor> descriptor;
  size_t workspace_bytes = 0;

  std::string to_json() const;
  // "eng12-k2=3-k5=1": its engine and knobs. Unlike the JSON, it says nothing of the card or the driver.
  std::string engine() const;
};

class Cudnn {
 public:
  // For the current card.
  explicit Cudnn(cudaStream_t stream);
  // For the card that cuDNN's device-property JSON describes. Its plans cannot be run.
  explicit Cudnn(const std::string& card_json);

  // Offers plans in the order that cuDNN's heuristics rank them, until visit() returns false. All repeat bit for bit,
  // accumulate in fp32, and round their factors no more than the task allows.
  void for_each_candidate(const CudnnTask& task, const std::function<bool(const CudnnPlan&)>& visit) const;
  // Nothing, if cuDNN no longer accepts what to_json() gave.
  std::optional<CudnnPlan> from_json(const std::string& json) const;
  void execute(const CudnnPlan& plan, const CudnnOperands& operands, std::byte* workspace) const;
  // The current card, as the second constructor takes it.
  std::string card_json() const;

 private:
  std::shared_ptr<Descriptor> start_plan() const;

  Owned<cudnnHandle_t> handle_;
  std::shared_ptr<Descriptor> card_;
};

}  // namespace holdfast::kernels
