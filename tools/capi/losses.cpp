// The loss kernels on the caller's pointers. They go straight to the device: there is no step to describe or plan.
#include "engine/checks/card.h"
#include "engine/core/emit.h"
#include "engine/core/runtime.h"
#include "kernels/loss/limits.h"
#include "kernels/loss/pairs.h"
#include "kernels/loss/rows.h"
#include "tools/capi/boundary.h"

using namespace holdfast;
using namespace holdfast::capi;

struct holdfast_losses {
  std::unique_ptr<Device> device;
  // The last is in use. On a GPU the outgrown ones stay, since a graph that the caller captured may refer to them.
  std::vector<std::shared_ptr<std::byte>> workspaces;
  size_t workspace_bytes = 0;

  template <class Kernel>
  void run(const Kernel& kernel) {
    const size_t needed = device->prepare(kKernelType<Kernel>, &kernel);
    if (workspaces.empty() || needed > workspace_bytes) {
      const size_t bytes = std::max(needed, workspace_bytes + workspace_bytes / 2);
      if (!device->info().is_gpu) workspaces.clear();
      workspaces.push_back(device->allocate(bytes, {"a loss's scratch memory", "give it fewer rows"}));
      workspace_bytes = bytes;
    }
    device->run(kKernelType<Kernel>, &kernel, workspaces.back().get());
  }
};

namespace {

constexpr const char* kOp = "this loss";

struct Matrix {
  const char* name;
  const void* values;
};

// One call's arguments, checked.
class Call {
 public:
  Call(holdfast_losses* losses, int32_t dtype, int64_t rows, int64_t most_rows, int64_t columns, float* loss)
      : losses_(*required(losses, "losses")), loss_(required(loss, "loss")) {
    if (dtype != HOLDFAST_FP32 && dtype != HOLDFAST_BF16) {
      fail(ErrorKind::usage, "dtype is {}, not HOLDFAST_FP32 or HOLDFAST_BF16", dtype);
    }
    shape = kernels::checked_logits(kOp, dtype == HOLDFAST_BF16 ? DType::bf16 : DType::f32, rows, most_rows, columns);
  }

  // With fewer than `least_rows`, the loss and the gradients are 0.
  template <class Kernel>
  void run(const Kernel& kernel, int least_rows, std::initializer_list<Matrix> inputs,
           std::initializer_list<Matrix> gradients) const {
    for (const auto& matrices : {inputs, gradients}) {
      for (const Matrix& matrix : matrices) check(matrix, gradients);
    }
    if (shape.rows >= least_rows) return losses_.run(kernel);
    losses_.device->fill(loss_, 0, sizeof(float));
    for (const Matrix& gradient : gradients) {
      if (bytes() > 0) losses_.device->fill(const_cast<void*>(gradient.values), 0, bytes());
    }
  }

  kernels::LogitsShape shape{};

 private:
  size_t bytes() const { return shape.offset(shape.rows); }

  void check(const Matrix& matrix, std::initializer_list<Matrix> gradients) const {
    if (shape.rows == 0) return;  // an empty tensor often has no address
    const auto start = reinterpret_cast<uintptr_t>(required(matrix.values, matrix.name));
    if (start % size_of(shape.dtype) != 0) fail(ErrorKind::usage, "{} is not aligned for its dtype", matrix.name);
    for (const Matrix& gradient : gradients) {
      const auto other = reinterpret_cast<uintptr_t>(gradient.values);
      if (&gradient != &matrix && start < other + bytes() && other < start + bytes()) {
        fail(ErrorKind::usage, "{} overlaps {}", gradient.name, matrix.name);
      }
    }
  }

  holdfast_losses& losses_;
  float* loss_;
};

}  // namespace

holdfast_status holdfast_losses_on_cpu(int32_t threads, holdfast_losses** losses) {
  return create(losses, [&] {
    if (threads < 0 || threads > 1024) fail(ErrorKind::usage, "threads is {}, not 0 to 1024", threads);
    return open_cpu({.threads = threads > 0 ? threads : RuntimeOptions::default_threads(), .use_onednn = false});
  });
}

holdfast_status holdfast_losses_on_cuda(int32_t device, void* stream, holdfast_losses** losses) {
  return create(losses, [&] {
    if (device < 0) fail(ErrorKind::usage, "device is {}, not a GPU's number", device);
    if constexpr (HOLDFAST_HAS_CUDA) checks::require_right_losses(device);
    return borrow_cuda(device, stream);
  });
}

void holdfast_losses_destroy(holdfast_losses* losses) { delete losses; }

holdfast_status holdfast_contrastive_loss(holdfast_losses* losses, int32_t dtype, int64_t rows, int64_t columns,
                                          const void* z, const int32_t* labels, float temperature, float* loss,
                                          void* dz) {
  return guarded([&] {
    const Call call(losses, dtype, rows, kernels::kMaxPairRows, columns, loss);
    if (rows > 0) required(labels, "labels");
    call.run(
        kernels::Supcon{{call.shape, {z}, {dz}, loss}, labels, 1 / kernels::checked_temperature(kOp, temperature), 1},
        2, {{"z", z}}, {{"dz", dz}});
  });
}

holdfast_status holdfast_discrepancy_loss(holdfast_losses* losses, int32_t dtype, int64_t rows, int64_t columns,
                                          const void* z1, const void* z2, float* loss, void* dz1, void* dz2) {
  return guarded([&] {
    const Call call(losses, dtype, rows, kernels::kMaxPairRows, columns, loss);
    call.run(kernels::Discrepancy{{call.shape, {z1, z2}, {dz1, dz2}, loss}}, 2, {{"z1", z1}, {"z2", z2}},
             {{"dz1", dz1}, {"dz2", dz2}});
  });
}

holdfast_status holdfast_kl_loss(holdfast_losses* losses, int32_t dtype, int64_t rows, int64_t columns, const void* z,
                                 const void* target, float temperature, float* loss, void* dz) {
  return guarded([&] {
    const Call call(losses, dtype, rows, kernels::kMaxRowLossRows, columns, loss);
    call.run(kernels::LogitKl{{call.shape, z, loss, dz}, target, kernels::checked_temperature(kOp, temperature)}, 1,
             {{"z", z}, {"target", target}}, {{"dz", dz}});
  });
}

holdfast_status holdfast_mse_loss(holdfast_losses* losses, int32_t dtype, int64_t rows, int64_t columns, const void* z,
                                  const void* target, float* loss, void* dz) {
  return guarded([&] {
    const Call call(losses, dtype, rows, kernels::kMaxRowLossRows, columns, loss);
    call.run(kernels::LogitMse{{call.shape, z, loss, dz}, target}, 1, {{"z", z}, {"target", target}}, {{"dz", dz}});
  });
}
