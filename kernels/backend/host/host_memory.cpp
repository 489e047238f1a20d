#include "kernels/backend/host/host_memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "kernels/backend/host/control_groups.h"
#include "kernels/base/error.h"

namespace holdfast {

void fail_out_of_memory(std::string_view where, size_t needed, size_t available, MemoryPurpose purpose) {
  fail(ErrorKind::memory, "out of memory: {} needs {} and {} has {} left; {}", purpose.what, format_bytes(needed),
       where, format_bytes(available), purpose.remedy);
}

size_t available_host_memory() {
  const size_t page = sysconf(_SC_PAGESIZE);
  size_t mapped_pages = 0, resident_pages = 0, file_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages >> file_pages;

  const size_t physical = sysconf(_SC_PHYS_PAGES) * page;
  rlimit address_space{};
  getrlimit(RLIMIT_AS, &address_space);

  const auto left = [](size_t total, size_t used) { return total - std::min(total, used); };
  return std::min({left(physical, (resident_pages - file_pages) * page), ControlGroups::of_this_process().memory_left(),
                   left(address_space.rlim_cur, mapped_pages * page)});
}

std::shared_ptr<std::byte> allocate_host(size_t bytes, MemoryPurpose purpose) {
  constexpr size_t kHugePage = 2 << 20;
  const bool large = bytes >= kHugePage;
  void* block = nullptr;
  // Linux grants more than it has and kills the process on first touch, so a granted block proves nothing.
  if ((large && bytes > available_host_memory()) ||
      posix_memalign(&block, large ? kHugePage : 256, std::max<size_t>(bytes, 1)) != 0) {
    fail_out_of_memory("this machine", bytes, available_host_memory(), purpose);
  }
  if (large) madvise(block, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(block), std::free};
}

}  // namespace holdfast
