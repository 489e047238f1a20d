#include "methods/prediction/image_files.h"

#include <bit>
#include <cstring>

#include "data/codecs/bit_depth.h"
#include "data/loader/parallel.h"
#include "data/readers/folder_tree.h"

namespace holdfast {
namespace {

constexpr int64_t kChunkImages = 1024, kChunkBytes = 32 << 20;

void append_images(const Folder& folder, std::vector<std::string>& files) {
  auto inner = folder.folders.begin();
  for (const std::string& name : folder.images) {
    for (; inner != folder.folders.end() && natural_less(inner->name, name); ++inner) append_images(*inner, files);
    files.push_back(std::filesystem::path(folder.path) / name);
  }
  for (; inner != folder.folders.end(); ++inner) append_images(*inner, files);
}

}  // namespace

FoundImages find_images(std::span<const std::string> paths, const LoadObserver& observer) {
  Findings findings(observer.notice);
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code unreadable;  // opening it will say why
    if (!std::filesystem::is_directory(path, unreadable)) {
      files.push_back(path);
      continue;
    }
    const size_t errors_before = findings.errors().size();
    const FolderScan scan(path, findings);
    scan.report(findings);
    if (scan.root.total == 0 && findings.errors().size() == errors_before)
      findings.error("found no images in {}", path);
    append_images(scan.root, files);
  }
  return {std::move(files), findings.errors()};
}

std::string predict_files(const Predictor& predictor, std::span<const std::string> files, int threads,
                          const std::function<void(size_t, const Prediction&)>& take) {
  const ImageSize size = predictor.info().size;
  const size_t outputs = predictor.outputs();
  const int64_t fitting = kChunkBytes / (size.bytes() + static_cast<int64_t>(outputs * sizeof(float)));
  const size_t capacity =
      std::min<size_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(fitting, 1, kChunkImages)), files.size());
  const auto pixels = allocate_host(capacity * size.bytes(), {"a batch of images", "use a smaller model"});
  const auto image = [&](size_t row) { return pixels.get() + row * size.bytes(); };
  std::vector<float> logits(capacity * outputs);
  const int bit_depth = predictor.info().bit_depth;
  BitDepths depths;

  for (size_t first = 0; first < files.size(); first += capacity) {
    std::vector<std::string> errors(std::min(capacity, files.size() - first));
    std::vector<uint16_t> brightest(errors.size());
    for_each_index(std::ssize(errors), std::min(threads, static_cast<int>(errors.size())), [&](int64_t i) {
      try {
        brightest[i] = load_image(files[first + i], size, bit_depth, image(i));
      } catch (const std::exception& error) {
        errors[i] = error.what();
      }
    });

    size_t rows = 0;
    for (size_t i = 0; i < errors.size(); ++i) {
      depths.add(brightest[i], [&] { return files[first + i]; });
      if (errors[i].empty()) std::memmove(image(rows++), image(i), size.bytes());
    }
    predictor.logits(pixels.get(), static_cast<int64_t>(rows), std::span(logits).first(rows * outputs));
    for (size_t i = 0, row = 0; i < errors.size(); ++i) {
      take(first + i, errors[i].empty() ? Prediction{.logits = std::span(logits).subspan(row++ * outputs, outputs)}
                                        : Prediction{.error = errors[i]});
    }
  }
  return depths.misfit(bit_depth);
}

}  // namespace holdfast
