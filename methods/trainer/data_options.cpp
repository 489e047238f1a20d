#include "methods/trainer/data_options.h"

#include <charconv>
#include <sstream>

#include "data/limits.h"
#include "kernels/base/format.h"

namespace holdfast {

std::optional<ImageSize> parse_image_size(std::string_view text) {
  const auto side = [](std::string_view digits) {
    int value = 0;
    const char* end = digits.data() + digits.size();
    return std::from_chars(digits.data(), end, value).ptr == end && value <= kLargestImageSide ? value : 0;
  };
  const size_t cross = text.find_first_of("xX");
  const ImageSize size{side(text.substr(0, cross)),
                       side(cross == std::string_view::npos ? text : text.substr(cross + 1))};
  return size.width > 0 && size.height > 0 ? std::optional(size) : std::nullopt;
}

std::string to_string(ImageSize size) { return fmt::format("{}x{}", size.width, size.height); }

Option& declare_image_size(OptionList& list, std::optional<ImageSize>& size) {
  return list.add(
      "image-size", fmt::format("N|WxH (1 to {})", kLargestImageSide), "what images are resized to",
      [&size](std::string_view text) { return (size = parse_image_size(text)).has_value(); },
      [&size] { return size ? to_string(*size) : ""; });
}

std::optional<int> parse_bit_depth(std::string_view text) {
  for (int depth = kLeastBitDepth; depth <= kFullBitDepth; ++depth) {
    if (text == std::to_string(depth)) return depth;
  }
  return std::nullopt;
}

Option& declare_bit_depth(OptionList& list, std::optional<int>& depth) {
  return list.add(
      "bit-depth", fmt::format("auto|N ({} to {})", kLeastBitDepth, kFullBitDepth),
      "how many bits of a 16-bit image file are in use",
      [&depth](std::string_view text) { return (depth = parse_bit_depth(text)) || text == "auto"; },
      [&depth] { return depth ? std::to_string(*depth) : "auto"; });
}

Settings with_bit_depth(Settings stored) {
  stored.try_emplace("bit-depth", std::to_string(kFullBitDepth));
  return stored;
}

void declare_reading_options(OptionList& list, DataRequest& request) {
  const auto parse_domains = [&request](std::string_view text) {
    request.domains.clear();
    std::istringstream names{std::string(text)};
    for (std::string name; std::getline(names >> std::ws, name, ',');) {
      name.erase(name.find_last_not_of(' ') + 1);
      if (!name.empty()) request.domains.push_back(name);
    }
    return !request.domains.empty();
  };
  list.add("domains", "NAME,NAME,...", "which domains, in which order", parse_domains,
           [&request] { return fmt::format("{}", fmt::join(request.domains, ",")); })
      .by_default("all, sorted naturally")
      .scoped({.changes = Changes::between_tasks, .describes_data = true});
  list.add("image-root", request.image_root, "where the paths of lists and manifests start")
      .by_default("their folder")
      .scoped({.changes = Changes::any_time, .is_path = true, .describes_data = true});
  list.add("layout", request.layout, "what the levels of folders mean, such as split/domain/class")
      .by_default("recognised")
      .scoped({.changes = Changes::between_tasks, .describes_data = true});
  list.add("skip-damaged", request.skip_damaged, {"off", "on"}, "name unreadable images, and go on without them")
      .scoped(kPerTask);
  list.add("cache", request.cache, {"off", "on"}, "keep decoded images on disk for the next run").scoped(kSpeedOnly);
}

void declare_data_options(OptionList& list, DataRequest& request) {
  declare_reading_options(list, request);
  declare_image_size(list, request.image_size)
      .by_default("their common size, at most 64, or 224 with the imagenet stem")
      .scoped({.applies_in_memory = true});
  list.add("tasks", request.tasks, "class-incremental: deal the classes of all domains, in order, into this many tasks")
      .at_least(0)
      .at_most(limits::kDomains)
      .by_default("0: the domains are the tasks")
      .scoped({.changes = Changes::between_tasks, .describes_data = true, .applies_in_memory = true});
  list.add("test-fraction", request.test_fraction, "held back from a domain that has no test split")
      .above(0)
      .below(1)
      .scoped(kPerTask);
  declare_bit_depth(list, request.bit_depth)
      .by_default("auto: as many as the brightest sample needs")
      .scoped({.applies_in_memory = true});
  list.add("validation", request.validation, "score on this fraction of the training images; use no test image")
      .at_least(0)
      .below(1);
  list.add("hold-back", request.hold_back, {"random", "order"},
           "which images: random goes by a hash of their content; order takes each class's last files")
      .scoped(kPerTask);
}

}  // namespace holdfast
