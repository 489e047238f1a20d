#include "data/loader/decode.h"

#include <omp.h>
#include <sys/stat.h>

#include <cmath>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <unordered_map>

#include "data/codecs/bit_depth.h"
#include "data/codecs/image.h"
#include "data/loader/parallel.h"
#include "data/scenario/digest.h"
#include "kernels/backend/host/files.h"
#include "kernels/backend/host/host_memory.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

// Raise it whenever a file would decode to other pixels than before, or a RowRecord changes.
constexpr int kDecoderVersion = 3;

int64_t nanoseconds(timespec time) {
  return static_cast<int64_t>(time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec);
}

// The change time catches a file replaced with its size and date kept. File times move in ticks of up to 10 ms, so a
// file written within the last two could change again unseen, and gets no stamp.
uint64_t stamp_of(const Sample& sample, int64_t now) {
  constexpr int64_t kTwoTicks = 20'000'000;
  struct stat status {};
  if (stat(sample.file.c_str(), &status) != 0 || std::abs(now - nanoseconds(status.st_ctim)) < kTwoTicks) return 0;
  const int64_t facts[] = {static_cast<int64_t>(digest_of(sample.file)), sample.row, status.st_size,
                           nanoseconds(status.st_mtim), nanoseconds(status.st_ctim)};
  return digest_of(as_text(facts, sizeof facts)) | 1;
}

// One file for each choice of rows that a user is likely to come back to.
fs::path cache_file(const DataRequest& request, ImageSize size, int bit_depth) {
  if (cache_folder().empty()) fail(ErrorKind::data, "none of HOLDFAST_CACHE, XDG_CACHE_HOME and HOME is set");
  const auto real = [](const fs::path& path) {
    std::error_code ignored;
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  const fs::path folder = real(cache_folder() / "pictures");
  for (const std::string& data : {request.source, request.image_root}) {
    if (!data.empty() && is_inside(folder, real(data))) {
      fail(ErrorKind::data, "{} lies inside the data set", folder.string());
    }
  }
  const std::string key =
      fmt::format("{} {} {} {}x{} {} {} {}{}", kDecoderVersion, jpeg_library(), real(request.source).string(),
                  size.width, size.height, bit_depth, request.reads(Split::test),
                  some_of(request.domains, request.domains.size()), request.use == DataUse::scoring ? " scores" : "");
  return folder / fmt::format("{:016x}.pixels", digest_of(key));
}

// glibc hands memory back to the system once more is free than twice the largest block that it has seen freed, so each
// image would fault its pages in anew. That took up to half of the time for images of 448x448.
void let_heap_keep_images() {
  void* volatile untouched = std::malloc(size_t{16} << 20);
  std::free(untouched);
}

class Decoder {
 public:
  Decoder(const Listing& listing, ImageSize size, int bit_depth, int threads, const LoadObserver& observer)
      : listing_(listing),
        size_(size),
        bit_depth_(bit_depth),
        threads_(threads),
        observer_(observer),
        stamps_(listing.samples.size()) {}

  Decoded in_memory() {
    const auto block = allocate_host(DecodedRows::bytes(count(), size_), {"the data set", "lower --image-size"});
    return fill({block, count(), size_});
  }

  Decoded through_cache(const DataRequest& request) {
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    for_each_index(count(), threads_,
                   [&](int64_t row) { stamps_[row] = stamp_of(listing_.samples[row], nanoseconds(now)); });

    fs::path file;
    std::optional<CacheWriter> writer;
    attempt([&] { file = cache_file(request, size_, bit_depth_); });
    if (file.empty()) return in_memory();
    earlier_ = read_cached(file, size_);
    if (earlier_is_current()) return {earlier_, std::move(failures_)};

    attempt([&] { writer.emplace(file, count(), size_); });
    if (!writer) return in_memory();
    Decoded decoded = fill(writer->rows());
    bool is_stored = false;
    attempt([&] { writer->commit(), is_stored = true; });
    return is_stored ? decoded : in_memory();
  }

 private:
  int64_t count() const { return std::ssize(listing_.samples); }

  // The cache only saves time, so its failures do not stop a run.
  void attempt(const std::function<void()>& action) const {
    try {
      action();
    } catch (const Error& error) {
      observer_.notice(fmt::format("decoded images are not cached: {}", error.what()));
    }
  }

  // Returns zeros for digests after noting why there are no pixels.
  RowRecord read(int64_t row, std::byte* rgb) {
    try {
      const ImageFacts facts = listing_.source->read(listing_.samples[row], size_, bit_depth_, rgb);
      return {stamps_[row], {facts.digest, image_digest(as_text(rgb, size_.bytes()))}, facts.brightest};
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::data) throw;
      std::fill_n(rgb, size_.bytes(), std::byte{0});
      const std::lock_guard lock(mutex_);
      failures_[row] = error.what();
      return {stamps_[row]};
    }
  }

  // Images that failed are tried again: for their messages, and because the cause may have passed.
  bool earlier_is_current() {
    const std::span<const RowRecord> records = earlier_.records();
    const auto same = [](uint64_t stamp, RowRecord record) {
      return stamp == record.stamp && (stamp != 0 || record.id.pixels == 0);
    };
    if (!std::equal(stamps_.begin(), stamps_.end(), records.begin(), records.end(), same)) return false;
    std::vector<std::byte> scratch(size_.bytes());
    for (int64_t row = 0; row < count(); ++row) {
      if (records[row].id.pixels == 0 && read(row, scratch.data()).id.pixels != 0) return false;
    }
    return true;
  }

  // Copies the rows whose files are unchanged, and decodes the others.
  Decoded fill(const DecodedRows& rows) {
    std::unordered_map<uint64_t, int64_t> reusable;
    for (int64_t row = 0; const RowRecord& record : earlier_.records()) {
      if (record.stamp != 0 && record.id.pixels != 0) reusable.emplace(record.stamp, row);
      ++row;
    }
    failures_.clear();
    let_heap_keep_images();
    std::atomic<int64_t> done = 0;
    for_each_index(count(), threads_, [&](int64_t row) {
      if (const auto found = reusable.find(stamps_[row]); found != reusable.end()) {
        std::copy_n(earlier_.image(found->second), size_.bytes(), rows.image(row));
        rows.records()[row] = earlier_.records()[found->second];
      } else {
        rows.records()[row] = read(row, rows.image(row));
      }
      if (const int64_t so_far = ++done; omp_get_thread_num() == 0 && so_far < count()) {
        observer_.progress(so_far, count());
      }
    });
    observer_.progress(count(), count());
    return {rows, std::move(failures_)};
  }

  const Listing& listing_;
  ImageSize size_;
  int bit_depth_, threads_;
  const LoadObserver& observer_;
  std::vector<uint64_t> stamps_;
  DecodedRows earlier_;
  std::mutex mutex_;
  std::map<int64_t, std::string> failures_;
};

// probe(sample) for some evenly spaced images of a domain.
template <class Probe>
void for_each_probe(const Listing& listing, Range rows, Probe probe) {
  constexpr int64_t kProbes = 16;
  for (int64_t i = 0, count = std::min<int64_t>(kProbes, rows.size()); i < count; ++i) {
    try {
      probe(listing.samples[rows.begin + i * rows.size() / count]);
    } catch (const Error&) {
      continue;  // decoding reports it
    }
  }
}

// Smallest first.
std::vector<ImageSize> probe_sizes(const Listing& listing, Range rows) {
  std::vector<ImageSize> sizes;
  for_each_probe(listing, rows, [&](const Sample& sample) { sizes.push_back(listing.source->measure(sample)); });
  std::stable_sort(sizes.begin(), sizes.end(), [](ImageSize a, ImageSize b) { return a.bytes() < b.bytes(); });
  return sizes;
}

// Mostly right, which saves decoding a set twice.
int guess_bit_depth(const Listing& listing) {
  int guess = 0;
  for (const Range rows : listing.domain_rows()) {
    for_each_probe(listing, rows, [&](const Sample& sample) {
      if (guess == kFullBitDepth || sample.row >= 0 || !read_image_header(sample.file).is_deep) return;
      guess = std::max(guess, bit_depth_of(ImageFile(sample.file).decode(kFullBitDepth).brightest));
    });
  }
  return guess > 0 ? guess : kFullBitDepth;
}

}  // namespace

ImageSize choose_size(const Listing& listing, const DataRequest& request) {
  if (request.image_size) return *request.image_size;

  // The largest of the domains' median sizes, so that no domain loses detail to another.
  ImageSize common;
  std::vector<ImageSize> all;
  for (const Range rows : listing.domain_rows()) {
    const auto sizes = probe_sizes(listing, rows);
    if (!sizes.empty() && sizes[sizes.size() / 2].bytes() > common.bytes()) common = sizes[sizes.size() / 2];
    all.insert(all.end(), sizes.begin(), sizes.end());
  }
  if (all.empty()) return request.size_for({request.largest_side, request.largest_side});

  const int side = std::max(common.width, common.height);
  const auto same_shape = [&](ImageSize size) {
    return int64_t{size.width} * common.height == int64_t{size.height} * common.width;
  };
  if (4 * std::count_if(all.begin(), all.end(), same_shape) < 3 * std::ssize(all)) common = {side, side};
  return request.size_for(common);
}

Decoded decode_samples(const Listing& listing, ImageSize size, const DataRequest& request,
                       const LoadObserver& observer) {
  const auto decode = [&](int bit_depth) {
    Decoder decoder(listing, size, bit_depth, std::max(request.threads, 1), observer);
    return request.cache && listing.source->has_files() ? decoder.through_cache(request) : decoder.in_memory();
  };
  const bool measures = !request.bit_depth && request.use == DataUse::learning;
  const int tried = measures ? guess_bit_depth(listing) : request.bit_depth.value_or(kFullBitDepth);
  Decoded decoded = decode(tried);

  BitDepths depths;
  for (size_t row = 0; const RowRecord& record : decoded.rows.records()) {
    const Sample& sample = listing.samples[row++];
    depths.add(record.brightest, [&] { return sample.file; });
  }
  const std::optional<int> chosen = measures ? depths.needed() : request.bit_depth;
  const int bit_depth = chosen.value_or(tried);
  if (bit_depth != tried) {
    decoded = {};  // so that memory holds the set only once
    decoded = decode(bit_depth);
  }
  decoded.bit_depth = chosen;
  if (measures && chosen && bit_depth < kFullBitDepth) {
    observer.notice(
        fmt::format("the 16-bit images use only {} bits, so {} is white from now on; --bit-depth overrides this",
                    bit_depth, (1 << bit_depth) - 1));
  }
  if (const std::string misfit = depths.misfit(bit_depth); !misfit.empty()) observer.notice(misfit);
  return decoded;
}

}  // namespace holdfast
