#include "engine/core/executor.h"

#include "kernels/base/error.h"

namespace holdfast {
namespace {

constexpr size_t kMaxPrograms = 64;  // DARE++ has about 25: stages x last batch x two coins
constexpr int kMaxNearMisses = 32;
constexpr size_t kGranule = 64 << 10;  // so that small blocks need not grow with every new Program

ExecutorSettings supported_by(const DeviceInfo& device, ExecutorSettings settings) {
  settings.side_streams &= device.has_side_streams;
  settings.fused_heads &= device.fuses_small_ops;
  for (bool* form : {&settings.fused_cast, &settings.fused_skip, &settings.fused_prediction}) *form &= device.is_gpu;
  return settings;
}

}  // namespace

Executor::Executor(Device& device, const ExecutorSettings& settings)
    : device_(device), step_(device.info(), supported_by(device.info(), settings)) {
  for (Ring* ring : {&feeds_, &outputs_}) {
    for (Ring::Slot& slot : ring->slots) slot.copied = device.make_marker();
  }
}

Executor::~Executor() {
  try {
    device_.synchronize();
  } catch (const Error&) {  // a failed device has been reported by the call that met it
  }
}

Step& Executor::begin() {
  step_.restart();
  return step_;
}

Program& Executor::program_for(const Recording& recording) {
  const Recording::Op* changed = nullptr;
  for (auto program = programs_.begin(); program != programs_.end(); ++program) {
    if (!recording.has_structure_of(program->recording())) continue;
    changed = recording.first_difference(program->recording());
    if (changed != nullptr) continue;
    near_misses_ = 0;
    programs_.splice(programs_.begin(), programs_, program);
    return programs_.front();
  }

  near_misses_ = changed != nullptr ? near_misses_ + 1 : 0;
  if (near_misses_ == kMaxNearMisses) {
    fail(ErrorKind::internal, "a constant of {} changes at every step, so every step is compiled; use Step::scalar",
         changed->type->name(&recording.kernels[changed->kernel]));
  }
  if (programs_.size() == kMaxPrograms) programs_.pop_back();
  ++programs_compiled_;
  return programs_.emplace_front(device_, recording, step_.settings());
}

// Only now, since a buffer may have changed while the step was described.
void Executor::bring_copies_up_to_date() {
  for (const Step::CopiedBuffer& buffer : step_.copied_buffers()) {
    if (buffer.is_read && buffer.copy->refresh()) {
      ++last_counts_.launches, ++last_counts_.longest_chain;
      last_counts_.bytes += buffer.copy->count() * int64_t{sizeof(float) + sizeof(Bf16)};
    }
    if (step_.outdates(buffer)) buffer.copy->outdate();
  }
}

void Executor::reserve(Memory& memory, size_t bytes, MemoryPurpose purpose) {
  if (memory.block && bytes <= memory.bytes) return;
  device_.synchronize();
  memory = {};  // first, so that the old and the new need not fit together
  bytes = round_up(bytes + 1, kGranule);
  memory = {device_.allocate(bytes, purpose), bytes};
}

Executor::Ring::Slot& Executor::next_slot(Ring& ring, size_t bytes) {
  Ring::Slot& slot = ring.slots[ring.used++ % kDepth];
  slot.copied->wait();
  if (bytes > slot.memory.bytes)
    slot.memory = {device_.allocate_staging(round_up(bytes, kGranule)), round_up(bytes, kGranule)};
  slot.filled = bytes;
  return slot;
}

void Executor::submit() {
  const auto feed = step_.feed();
  const size_t output_bytes = step_.output_bytes();
  if (output_bytes > 0 && uncollected() == kDepth)
    fail(ErrorKind::internal, "{} steps' outputs were never collected", kDepth);
  Program& program = program_for(step_.recording());
  const ExecutorSettings& settings = step_.settings();
  reserve(arena_, settings.isolate_temporaries ? 0 : program.arena_bytes(), kStepPurpose);
  reserve(feed_, feed.size(), kStagingPurpose);
  reserve(output_, output_bytes, kStagingPurpose);

  if (!feed.empty()) {
    const Ring::Slot& slot = next_slot(feeds_, feed.size());
    std::copy(feed.begin(), feed.end(), slot.memory.block.get());
    device_.copy(feed_.block.get(), slot.memory.block.get(), feed.size());
    slot.copied->place();
  }

  last_counts_ = program.counts();
  bring_copies_up_to_date();
  const StepMemory memory{arena_.block.get(), feed_.block.get(), output_.block.get()};
  if (settings.isolate_temporaries) {
    program.run_isolated(memory);
  } else if (profile_ != nullptr) {
    program.run_timed(memory, *profile_);
  } else {
    program.run(memory, settings.graphs);
  }

  if (output_bytes > 0) {
    const Ring::Slot& slot = next_slot(outputs_, output_bytes);
    device_.copy(slot.memory.block.get(), memory.output, output_bytes);
    slot.copied->place();
  }
}

std::span<const float> Executor::collect() {
  if (uncollected() == 0) fail(ErrorKind::internal, "no step has outputs to collect");
  const Ring::Slot& slot = outputs_.slots[collected_++ % kDepth];
  slot.copied->wait();
  return {reinterpret_cast<const float*>(slot.memory.block.get()), slot.filled / sizeof(float)};
}

}  // namespace holdfast
