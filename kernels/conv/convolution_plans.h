// One cuDNN plan per convolution task: the fastest candidate that gives the right answer.
//
// A choice made by timing would change a run's bits from one start to the next, so it is kept in holdfast's cache
// folder, by card and cuDNN version, where the first entry wins. With no writable cache nothing is timed, and the first
// right candidate is taken. A plan from the cache is checked like any other, once in each process.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>

#include "kernels/backend/cuda/cudnn.h"

namespace holdfast::kernels {

struct PlannedConvolution {
  CudnnTask task;
  CudnnPlan plan;

  size_t workspace_bytes() const;
  void run(Cuda& cuda, const CudnnOperands& operands, std::byte* workspace) const;
};

class ConvolutionPlans {
 public:
  explicit ConvolutionPlans(Cuda& cuda);

  // In the arithmetic that this card has for its dtype.
  CudnnTask task_for(const ConvolutionTask& convolution, const Epilogue& epilogue = {}) const;
  // The first call for a task may allocate, launch and wait. If no engine gives the right answer, find() gives null,
  // and at() throws.
  const PlannedConvolution* find(const CudnnTask& task);
  const PlannedConvolution& at(const CudnnTask& task);

  // From now on, as with no cache.
  void stop_tuning() { cache_.clear(); }

  // A fingerprint of each plan in use, by card and task. One that is here before its task comes up wins over the cache.
  // It only selects among cuDNN's candidates, since a whole plan from someone's file could hold code.
  std::map<std::string, std::string> choices;
  // For one task. Once it is spent, only the dozen candidates that cuDNN ranks first are still tried.
  std::chrono::milliseconds tuning_budget{250};
  bool uses_tf32 = false;

 private:
  std::optional<CudnnPlan> choose(const CudnnTask& task);
  std::optional<CudnnPlan> candidate_with(const CudnnTask& task, const std::string& wanted) const;
  bool is_right(const CudnnTask& task, const CudnnPlan& plan);
  std::optional<CudnnPlan> tune(const CudnnTask& task, bool by_time);

  Cuda& cuda_;
  const Cudnn& cudnn_;  // the main stream's; its plans run on any
  std::string card_;
  std::filesystem::path cache_;  // empty if there is none
  std::map<CudnnTask, std::optional<PlannedConvolution>> plans_;
  std::string refusal_;  // why the last task that was tuned has no plan, if it has none
};

}  // namespace holdfast::kernels
