#include "engine/core/program.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

#include "kernels/fusion/fused_ops.h"

namespace holdfast {
namespace {

using Kind = Recording::Block::Kind;

std::span<const Recording::Operand> operands_of(const Recording& recording, const Recording::Op& op) {
  return std::span(recording.operands).subspan(op.operands.begin, op.operands.size());
}

Footprint footprint_of(const Recording& recording, const Recording::Op& op) {
  constexpr int32_t kAllBuffers = -1;  // they go by address, because borrowed ones may overlap
  const void* kernel = &recording.kernels[op.kernel];
  Footprint footprint{.launches = op.type->launches(kernel), .in_background = op.type->in_background(kernel)};
  for (const Recording::Operand& operand : operands_of(recording, op)) {
    const Recording::Block& block = recording.blocks[operand.block];
    const auto start = reinterpret_cast<int64_t>(block.address);
    footprint.accesses.push_back({block.kind == Kind::buffer ? kAllBuffers : operand.block,
                                  {start + operand.bytes.begin, start + operand.bytes.end},
                                  operand.written});
  }
  return footprint;
}

}  // namespace

Program::Program(Device& device, Recording recording, const ExecutorSettings& settings)
    : device_(device), recording_(std::move(recording)) {
  find_live_ops();
  schedule(settings);
  find_lifetimes();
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

void Program::schedule(const ExecutorSettings& settings) {
  std::vector<Footprint> of_ops, of_groups;
  for (const Recording::Op& op : live_ops_) {
    Footprint& footprint = of_ops.emplace_back(footprint_of(recording_, op));
    if (settings.fused_heads)
      footprint.fused_bytes = kernels::fused_needs(*op.type->id, &recording_.kernels[op.kernel]).bytes;
  }
  groups_ = fuse_small_ops(of_ops);
  for (const OpGroup& group : groups_) {
    const Footprint& footprint = of_groups.emplace_back(group.footprint(of_ops));
    counts_.launches += footprint.launches;
    for (const Footprint::Access& access : footprint.accesses) counts_.bytes += access.bytes.size();
  }
  schedule_ = schedule_ops(of_groups, settings.side_streams);
  counts_.longest_chain = schedule_.longest_chain;
}

size_t Program::prepare(const OpGroup& group, const Recording::Op& op) {
  const void* kernel = &recording_.kernels[op.kernel];
  if (group.is_fused() && !kernels::fused_needs(*op.type->id, kernel).workspace) return 0;
  return device_.prepare(*op.type, kernel);
}

// Memory is held for as long as any op that uses it may be running.
void Program::find_lifetimes() {
  lifetimes_.resize(recording_.blocks.size() + live_ops_.size());
  for (const Schedule::Entry& entry : schedule_.entries) {
    if (entry.op == Schedule::kNoOp) continue;
    for (const OpGroup::Member& member : groups_[entry.op].members) {
      const Recording::Op& op = live_ops_[member.op];
      for (const Recording::Operand& operand : operands_of(recording_, op)) {
        const Recording::Block& block = recording_.blocks[operand.block];
        if (block.kind != Kind::temporary) continue;
        Lifetime& lifetime = lifetimes_[operand.block];
        const Range held = lifetime.ops.empty() ? entry.period : lifetime.ops;
        lifetime = {block.bytes, {std::min(held.begin, entry.period.begin), std::max(held.end, entry.period.end)}};
      }
      lifetimes_[recording_.blocks.size() + member.op] = {prepare(groups_[entry.op], op), entry.period};
    }
  }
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
      const std::byte* pointer = start + operand.bytes.begin;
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

void Program::run_group(const OpGroup& group) {
  const auto bound = [this](const OpGroup::Member& member) {
    const Recording::Op& op = live_ops_[member.op];
    return Device::FusedOp{op.type, &kernels_[op.kernel], workspaces_[member.op], member.waits_for};
  };
  if (!group.is_fused()) {
    const Device::FusedOp op = bound(group.members.front());
    return device_.run(*op.type, op.kernel, op.workspace);
  }
  std::array<Device::FusedOp, kernels::kMaxFusedOps> ops{};
  std::transform(group.members.begin(), group.members.end(), ops.begin(), bound);
  device_.run_fused(std::span(ops).first(group.members.size()));
}

void Program::run_ops() {
  device_.run_schedule(schedule_, [this](int group) { run_group(groups_[group]); });
}

void Program::run(const StepMemory& memory, bool as_graph) {
  bind_to_arena(memory);
  if (runs_++ > 0 && as_graph && !graph_) graph_ = device_.capture([this] { run_ops(); });
  graph_ ? graph_() : run_ops();
}

void Program::run_timed(const StepMemory& memory, Profile& profile) {
  bind_to_arena(memory);
  device_.synchronize();
  device_.run_schedule(schedule_, [&](int i) {
    const auto start = std::chrono::steady_clock::now();
    run_group(groups_[i]);
    device_.synchronize();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    const Recording::Op& op = live_ops_[groups_[i].members.front().op];
    KernelTime& time = profile[groups_[i].is_fused() ? "FusedOps" : op.type->name(&kernels_[op.kernel])];
    time = {time.launches + 1, time.seconds + elapsed.count()};
  });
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
