#include "data/datasets/records.h"

#include "data/limits.h"
#include "data/readers/files.h"
#include "data/readers/text.h"

namespace holdfast {

ImageArray map_records(const std::string& file, std::string_view set, int64_t record_bytes, int side,
                       Image::Strides strides) {
  const MappedFile mapped(file);
  const int64_t size = std::ssize(mapped.bytes());
  if (size == 0 || size % record_bytes != 0) {
    fail(ErrorKind::data, "{} is cut short, or not {}: its {} bytes are not whole records of {}", file, set, size,
         record_bytes);
  }
  const int64_t count = checked_rows(size / record_bytes, file);
  const auto* first = reinterpret_cast<const uint8_t*>(mapped.memory().get());
  return {mapped.memory(), first, count, record_bytes, {side, side}, strides};
}

std::vector<Split> splits_to_read(const DataRequest& request, Listing& listing) {
  if (request.reads(Split::test)) return {Split::train, Split::test};
  listing.unread = {listing.domains.names().begin(), listing.domains.names().end()};
  return {Split::train};
}

void check_label_count(const std::string& labels_file, int64_t labels, const std::string& file, int64_t images) {
  if (labels == images) return;
  fail(ErrorKind::data, "{} holds {}, but {} holds {}", labels_file, counted(labels, "label"), file,
       counted(images, "image"));
}

std::vector<std::string> read_class_names(const std::filesystem::path& file, size_t count) {
  const std::string text = read_limited_file(file);
  std::vector<std::string> names;
  LineReader lines(text, file);
  for (std::string_view line; lines.next(line);) {
    if (!trimmed(line).empty()) names.emplace_back(trimmed(line));
  }
  if (names.size() != count) fail(ErrorKind::data, "{} holds {} names, not {}", file.string(), names.size(), count);
  return names;
}

int64_t checked_elements(std::span<const int64_t> shape, const std::string& file, bool compressed) {
  constexpr int64_t kBestDeflateRatio = 1032;
  checked_rows(shape[0], file);
  int64_t elements = 1;
  for (const int64_t length : shape) {
    if (length <= 0) fail(ErrorKind::data, "{} holds an empty array", file);
    if (length > limits::kArrayBytes / elements) {
      fail(ErrorKind::data, "{} holds an array over the limit of {}", file, format_bytes(limits::kArrayBytes));
    }
    elements *= length;
  }
  if (elements / (compressed ? kBestDeflateRatio : 1) > static_cast<int64_t>(size_of_file(file))) {
    fail(ErrorKind::data, "{} is cut short: its header announces {} values", file, elements);
  }
  return elements;
}

}  // namespace holdfast
