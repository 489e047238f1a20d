#include "engine/program.h"

#include <chrono>
#include <cstring>

namespace holdfast {
namespace {

using Kind = Recording::Block::Kind;

std::span<const Recording::Operand> operands_of(const Recording& recording, const Recording::Op& op) {
  return std::span(recording.operands).subspan(op.operands.begin, op.operands.size());
}

}  // namespace

Program::Program(Device& device, Recording recording) : device_(device), recording_(std::move(recording)) {
  find_live_ops();
  lifetimes_.resize(recording_.blocks.size());
  for (int64_t i = 0; i < std::ssize(live_ops_); ++i) {
    const Recording::Op& op = live_ops_[i];
    for (const Recording::Operand& operand : operands_of(recording_, op)) {
      const Recording::Block& block = recording_.blocks[operand.block];
      Lifetime& lifetime = lifetimes_[operand.block];
      if (block.kind == Kind::temporary)
        lifetime = {block.bytes, {lifetime.ops.empty() ? i : lifetime.ops.begin, i + 1}};
    }
    lifetimes_.push_back({device.prepare(*op.type, &recording_.kernels[op.kernel]), {i, i + 1}});
  }
  plan_ = plan_memory(lifetimes_);
}

// An op lives if it writes something that outlasts the step, or that a later live op reads.
void Program::find_live_ops() {
  std::vector<bool> read_later(recording_.blocks.size());
  for (auto op = recording_.ops.rbegin(); op != recording_.ops.rend(); ++op) {
    const auto operands = operands_of(recording_, *op);
    if (std::none_of(operands.begin(), operands.end(), [&](const Recording::Operand& operand) {
          return operand.written &&
                 (recording_.blocks[operand.block].kind != Kind::temporary || read_later[operand.block]);
        })) {
      continue;
    }
    for (const Recording::Operand& operand : operands) {
      if (!operand.written) read_later[operand.block] = true;
    }
    live_ops_.push_back(*op);
  }
  std::reverse(live_ops_.begin(), live_ops_.end());
}

void Program::bind(const StepMemory& memory, const std::function<std::byte*(size_t)>& address_of) {
  kernels_ = recording_.kernels;
  workspaces_.clear();
  for (const Recording::Op& op : live_ops_) {
    for (const Recording::Operand& operand : operands_of(recording_, op)) {
      const Recording::Block& block = recording_.blocks[operand.block];
      std::byte* start = block.kind == Kind::temporary ? address_of(operand.block)
                         : block.kind == Kind::buffer  ? block.address
                         : block.kind == Kind::feed    ? memory.feed + block.offset
                                                       : memory.output + block.offset;
      const std::byte* pointer = start + operand.offset;
      std::memcpy(&kernels_[operand.field], &pointer, sizeof pointer);
    }
    workspaces_.push_back(address_of(recording_.blocks.size() + workspaces_.size()));
  }
  graph_ = nullptr;
}

void Program::bind_to_arena(const StepMemory& memory) {
  if (memory == bound_to_) return;
  bind(memory, [&](size_t lifetime) { return memory.arena + plan_.offsets[lifetime]; });
  bound_to_ = memory;
}

void Program::run_op(size_t live_op) {
  const Recording::Op& op = live_ops_[live_op];
  device_.run(*op.type, &kernels_[op.kernel], workspaces_[live_op]);
}

void Program::run_ops() {
  for (size_t i = 0; i < live_ops_.size(); ++i) run_op(i);
}

void Program::run(const StepMemory& memory, bool as_graph) {
  bind_to_arena(memory);
  if (runs_++ > 0 && as_graph && !graph_) graph_ = device_.capture([this] { run_ops(); });
  graph_ ? graph_() : run_ops();
}

void Program::run_timed(const StepMemory& memory, Profile& profile) {
  bind_to_arena(memory);
  device_.synchronize();
  for (size_t i = 0; i < live_ops_.size(); ++i) {
    const auto start = std::chrono::steady_clock::now();
    run_op(i);
    device_.synchronize();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    KernelTime& time = profile[live_ops_[i].type->name(&kernels_[live_ops_[i].kernel])];
    time = {time.launches + 1, time.seconds + elapsed.count()};
  }
}

void Program::run_isolated(const StepMemory& memory) {
  std::vector<std::shared_ptr<std::byte>> allocations(lifetimes_.size());
  for (size_t i = 0; i < lifetimes_.size(); ++i) {
    if (lifetimes_[i].bytes == 0) continue;
    allocations[i] = device_.allocate(lifetimes_[i].bytes, kStepPurpose);
    device_.fill(allocations[i].get(), 0xFF, lifetimes_[i].bytes);
  }
  bind(memory, [&](size_t lifetime) { return allocations[lifetime].get(); });
  bound_to_ = {};
  run_ops();
  device_.synchronize();
}

}  // namespace holdfast
