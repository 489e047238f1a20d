#include "data/readers/listed.h"

#include <algorithm>
#include <charconv>

#include "kernels/base/error.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

// What tables write into a column of numbers for a missing value.
bool marks_a_gap(std::string_view label) {
  const std::string word = lowercase(label);
  return word == "nan" || word == "na" || word == "n/a" || word == "#n/a" || word == "null" || word == "?";
}

}  // namespace

std::optional<int64_t> parse_integer(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string_view rest = text.substr(end - text.data());
  const bool whole = rest.empty() || rest == ".0" || rest == ".00" || rest == ",0" || rest == ",00";
  return error == std::errc() && whole ? std::optional(value) : std::nullopt;
}

ListedImages::ListedImages(const LayoutContext& context, std::string layout)
    : context_(context), folder_name_(context.folder.filename()) {
  const std::string& given = context.request.image_root;
  root_ = ((given.empty() ? context.folder : fs::absolute(given)) / "").lexically_normal();
  listing_.layout = std::move(layout);
}

LineReader ListedImages::open(const std::string& name, std::string_view text) {
  return {text, listing_.lists.emplace_back(context_.folder / name)};
}

void ListedImages::add(const ListedImage& image) {
  std::string path(image.path);
  std::replace(path.begin(), path.end(), '\\', '/');
  if (path.starts_with("./")) path.erase(0, 2);
  listing_.add({.file = path.starts_with('/') ? path : root_ + path,
                .domain = listing_.domains.add(or_folder_name(image.domain)),
                .label = listing_.classes.add(image.label),
                .split = image.split,
                .list = static_cast<int32_t>(listing_.lists.size() - 1),
                .line = image.line});
}

Listing ListedImages::finish() {
  check_root();
  const std::vector<std::string>& names = listing_.classes.names();
  const auto is_integer = [](const std::string& name) { return parse_integer(name).has_value(); };
  if (std::any_of(names.begin(), names.end(), is_integer)) {
    const auto word = std::find_if(listing_.samples.begin(), listing_.samples.end(), [&](const Sample& sample) {
      return !is_integer(names[sample.label]) && !marks_a_gap(names[sample.label]);
    });
    if (word == listing_.samples.end()) {
      keep_numbers();
    } else {
      context_.findings.notice("{}the label '{}' is not an integer, so all labels are taken as names",
                               listing_.origin(*word), names[word->label]);
    }
  }
  return std::move(listing_);
}

void ListedImages::keep_numbers() {
  constexpr int32_t kRefused = -1;
  std::map<int32_t, std::string> padded;  // a name keeps its leading zeros
  for (Sample& sample : listing_.samples) {
    const std::string& text = listing_.classes[sample.label];
    const int64_t number = parse_integer(text).value_or(kRefused);
    sample.label = is_class_number(number) ? static_cast<int32_t>(number) : kRefused;
    if (sample.label == kRefused) {
      context_.findings.error("{}{}", listing_.origin(sample), describe_bad_class_number(text));
    } else if (text.starts_with('0')) {
      padded.try_emplace(sample.label, text, 0, text.find_first_of(".,"));
    }
  }
  std::erase_if(listing_.samples, [](const Sample& sample) { return sample.label == kRefused; });
  listing_.number_classes();

  std::vector<std::string> names = listing_.classes.names();
  for (const auto& [label, name] : padded) names[label] = name;
  listing_.classes.assign(std::move(names));
}

// One error for a wrong starting folder, and not one per line.
void ListedImages::check_root() const {
  const auto& samples = listing_.samples;
  std::error_code ignored;
  if (samples.empty() || std::any_of(samples.begin(), samples.end(),
                                     [&](const Sample& sample) { return fs::exists(sample.file, ignored); })) {
    return;
  }
  fail(ErrorKind::data, "{}{} does not exist, nor does any other listed image; --image-root says where paths start",
       listing_.origin(samples[0]), samples[0].file);
}

}  // namespace holdfast
