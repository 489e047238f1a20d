#include "data/datasets/idx.h"

#include <zlib.h>

#include <array>
#include <cstring>

#include "data/datasets/records.h"
#include "data/readers/files.h"
#include "kernels/backend/host/host_memory.h"

namespace holdfast {
namespace {

// zlib passes a file that is not gzipped through as it is.
class Stream {
 public:
  explicit Stream(const std::string& file) : file_(file) {
    size_of_file(file);
    stream_.reset(gzopen(file.c_str(), "rbe"));
    if (!stream_) fail(ErrorKind::data, "cannot read {}: {}", file, std::strerror(errno));
  }

  bool is_compressed() const { return gzdirect(stream_.get()) == 0; }

  void read(void* target, size_t bytes) const {
    if (read_some(target, bytes) != bytes) fail(ErrorKind::data, "{} is cut short", file_);
  }

  // Reading past the end also makes zlib compare its checksum.
  void expect_end() const {
    if (char extra = 0; read_some(&extra, 1) != 0) fail(ErrorKind::data, "{} is longer than its header says", file_);
  }

 private:
  size_t read_some(void* target, size_t bytes) const {
    const size_t count = gzfread(target, 1, bytes, stream_.get());
    int status = Z_OK;
    const char* message = gzerror(stream_.get(), &status);  // it begins with the file's name
    if (status != Z_OK) fail(ErrorKind::data, "cannot unpack {}", message);
    return count;
  }

  std::string file_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> stream_{nullptr, gzclose};
};

struct IdxArray {
  std::vector<int64_t> shape;
  std::shared_ptr<std::byte> memory;

  IdxArray(const std::string& file, uint8_t axes) {
    constexpr uint8_t kUnsignedBytes = 8;
    const Stream stream(file);
    std::array<uint8_t, 4> word{};
    stream.read(word.data(), word.size());
    if (word != std::array<uint8_t, 4>{0, 0, kUnsignedBytes, axes}) {
      fail(ErrorKind::data, "{} is not an idx file of {}-dimensional bytes", file, axes);
    }
    while (shape.size() < axes) {
      stream.read(word.data(), word.size());
      shape.push_back(int64_t{word[0]} << 24 | word[1] << 16 | word[2] << 8 | word[3]);
    }
    const int64_t bytes = checked_elements(shape, file, stream.is_compressed());
    memory = allocate_host(bytes, {file, "leave its domain out with --domains"});
    stream.read(memory.get(), bytes);
    stream.expect_end();
  }

  const uint8_t* values() const { return reinterpret_cast<const uint8_t*>(memory.get()); }
};

}  // namespace

LabelledArray read_idx_pair(const std::string& images_file, const std::string& labels_file) {
  const IdxArray labels(labels_file, 1), images(images_file, 3);
  const int64_t count = images.shape[0], height = images.shape[1], width = images.shape[2];
  check_label_count(labels_file, labels.shape[0], images_file, count);
  const ImageSize size = naming(images_file, [&] { return checked_size(width, height); });
  return {{images.memory, images.values(), count, height * width, size, {width, 1, 0}},
          {labels.values(), labels.values() + count}};
}

}  // namespace holdfast
