#include <doctest/doctest.h>

#include <cstring>

#include "data/loader/image_store.h"

namespace holdfast {
namespace {

// Host memory under a GPU's name. It counts what is in use, and runs nothing.
class NamedGpu final : public Device {
 public:
  NamedGpu(const std::string& name, size_t& bytes_in_use) : bytes_in_use_(bytes_in_use) {
    info_ = {.name = name, .is_gpu = true};
  }

  size_t free_memory() const override { return 1 << 20; }
  std::shared_ptr<std::byte> allocate(size_t bytes, MemoryPurpose /*purpose*/) override {
    bytes_in_use_ += bytes;
    return {new std::byte[bytes], [bytes, &in_use = bytes_in_use_](const std::byte* block) {
              in_use -= bytes;
              delete[] block;
            }};
  }
  std::shared_ptr<std::byte> allocate_staging(size_t /*bytes*/) override { return {}; }
  void copy(void* to, const void* from, size_t bytes) override { std::memcpy(to, from, bytes); }
  void fill(void* to, uint8_t byte, size_t bytes) override { std::memset(to, byte, bytes); }
  size_t prepare(const KernelType& /*type*/, const void* /*kernel*/) override { return 0; }
  void run(const KernelType& /*type*/, const void* /*kernel*/, std::byte* /*workspace*/) override {}

 private:
  size_t& bytes_in_use_;
};

constexpr size_t kBytes = 2 * 4 * 4 * 3;

Dataset two_images() { return {.size = {4, 4}, .labels = {0, 1}, .pixels = allocate_host(kBytes, {})}; }

TEST_CASE("runs on one GPU keep one copy of the same pixels, for as long as any of them needs it") {
  size_t in_use = 0;
  const Dataset data = two_images(), other = two_images();
  const Dataset same_pixels{.size = data.size, .labels = data.labels, .pixels = data.pixels};
  NamedGpu first_run("cuda:0", in_use), second_run("cuda:0", in_use), other_card("cuda:1", in_use);
  auto first = std::make_unique<ImageStore>(first_run, data);
  auto second = std::make_unique<ImageStore>(second_run, same_pixels);
  CHECK(!second->is_streamed());
  CHECK(in_use == kBytes);
  {
    const ImageStore elsewhere(other_card, data), of_other_pixels(first_run, other);
    CHECK(in_use == 3 * kBytes);
  }
  first.reset();
  CHECK(in_use == kBytes);
  second.reset();
  CHECK(in_use == 0);
}

}  // namespace
}  // namespace holdfast
