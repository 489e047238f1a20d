// Large blocks of host memory, refused with a message before the system would kill the process for them.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

namespace holdfast {

// Why memory is wanted, for the error if it cannot be had: {"the replay memory", "lower --buffer-size"}.
struct MemoryPurpose {
  std::string_view what, remedy;
};

[[noreturn]] void fail_out_of_memory(std::string_view where, size_t needed, size_t available, MemoryPurpose purpose);

// What this process can still take: the least that the machine, its control group and its address-space limit allow.
size_t available_host_memory();

// Uninitialised, and aligned to 256 bytes.
std::shared_ptr<std::byte> allocate_host(size_t bytes, MemoryPurpose purpose);

}  // namespace holdfast
