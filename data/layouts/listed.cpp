#include "data/layouts/listed.h"

#include <algorithm>
#include <charconv>

#include "kernels/common/error.h"

namespace holdfast {

namespace fs = std::filesystem;

std::optional<int64_t> parse_integer(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string_view rest = text.substr(end - text.data());
  const bool whole = rest.empty() || (rest.size() > 1 && (rest[0] == '.' || rest[0] == ',') &&
                                      rest.find_first_not_of('0', 1) == std::string_view::npos && rest.size() != 4);
  return error == std::errc() && whole ? std::optional(value) : std::nullopt;  // 1.000 may be a thousand
}

ListedPictures::ListedPictures(const LayoutContext& context, std::string layout)
    : context_(context), folder_name_(context.folder.filename()) {
  const std::string& given = context.request.image_root;
  root_ = ((given.empty() ? context.folder : fs::absolute(given)) / "").lexically_normal();
  listing_.layout = std::move(layout);
}

LineReader ListedPictures::open(const std::string& name, std::string_view text) {
  return {text, listing_.lists.emplace_back(context_.folder / name)};
}

void ListedPictures::add(const ListedPicture& picture) {
  std::string path(picture.path);
  std::replace(path.begin(), path.end(), '\\', '/');
  if (path.starts_with("./")) path.erase(0, 2);
  listing_.add({.file = path.starts_with('/') ? path : root_ + path,
                .domain = listing_.domains.add(picture.domain.empty() ? folder_name_ : picture.domain),
                .label = listing_.classes.add(picture.label),
                .split = picture.split,
                .list = static_cast<int32_t>(listing_.lists.size() - 1),
                .line = picture.line});
}

Listing ListedPictures::finish() {
  check_root();
  std::vector<int64_t> numbers;
  std::vector<bool> is_word;
  for (const std::string& name : listing_.classes.names()) {
    const auto number = parse_integer(name);
    is_word.push_back(!number);
    if (number) numbers.push_back(*number);
  }
  const auto word = std::find_if(listing_.samples.begin(), listing_.samples.end(),
                                 [&](const Sample& sample) { return is_word[sample.label]; });
  if (word == listing_.samples.end()) {
    keep_numbers(numbers);
  } else if (!numbers.empty()) {
    context_.findings.notice("{}the label '{}' is not an integer, so all labels are taken as names",
                             listing_.origin(*word), listing_.classes[word->label]);
  }
  return std::move(listing_);
}

void ListedPictures::keep_numbers(const std::vector<int64_t>& numbers) {
  std::erase_if(listing_.samples, [&](const Sample& sample) {
    if (is_class_number(numbers[sample.label])) return false;
    context_.findings.error("{}{}", listing_.origin(sample), describe_bad_class_number(numbers[sample.label]));
    return true;
  });
  for (Sample& sample : listing_.samples) sample.label = static_cast<int32_t>(numbers[sample.label]);
  const std::vector<std::string> spellings = listing_.classes.names();
  listing_.number_classes();

  // A name keeps its leading zeros.
  std::vector<std::string> names = listing_.classes.names();
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (is_class_number(numbers[i]) && spellings[i].starts_with('0')) {
      names[numbers[i]] = spellings[i].substr(0, spellings[i].find_first_of(".,"));
    }
  }
  listing_.classes.assign(std::move(names));
}

// One error for a wrong starting folder, and not one per line.
void ListedPictures::check_root() const {
  const auto& samples = listing_.samples;
  std::error_code ignored;
  if (samples.empty() || std::any_of(samples.begin(), samples.end(),
                                     [&](const Sample& sample) { return fs::exists(sample.file, ignored); })) {
    return;
  }
  fail(ErrorKind::data, "{}{} does not exist, nor does any other listed picture; --image-root says where paths start",
       listing_.origin(samples[0]), samples[0].file);
}

}  // namespace holdfast
