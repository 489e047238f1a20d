#include "data/readers/numbers.h"

#include <algorithm>
#include <charconv>
#include <tuple>

#include "data/limits.h"

namespace holdfast {
namespace {

// What tables write for a missing value.
bool marks_a_gap(std::string_view label) {
  constexpr std::string_view kMarks[] = {"nan", "na", "<na>", "n/a", "null", "?", "unlabeled", "unlabelled"};
  return std::ranges::count(kMarks, lowercase(label)) > 0;
}

// Gives each class that occurs the name `name_of(label)`. Those that get the same one become one.
template <class NameOf>
void rename_classes(Listing& listing, NameOf name_of) {
  NameTable table = Listing().classes;
  std::vector<int32_t> moved(listing.classes.size(), -1);
  for (Sample& sample : listing.samples) {
    if (moved[sample.label] < 0) moved[sample.label] = table.add(name_of(sample.label));
    sample.label = moved[sample.label];
  }
  listing.classes = std::move(table);
  listing.numbered = false;
}

// Each label's folder, if they go together one to one. Says so if a folder has other labels in other places.
std::map<int32_t, std::string> folders_of_labels(const Listing& listing, Findings& findings) {
  const auto place_of = [](const Sample& sample) {
    return std::tuple(sample.list, sample.domain, sample.split, folder_of(sample.file));
  };
  std::map<decltype(place_of({})), int32_t> by_place;
  std::map<std::string_view, const Sample*> by_folder;
  std::map<int32_t, std::string> by_label;
  std::pair<const Sample*, const Sample*> clash{};
  bool one_folder_each = true;
  for (const Sample& sample : listing.samples) {
    if (sample.row >= 0) return {};
    const auto [place, is_new] = by_place.try_emplace(place_of(sample), sample.label);
    if (place->second != sample.label) return {};
    if (!is_new) continue;
    const std::string_view folder = folder_of(sample.file);
    const Sample* same_folder = by_folder.emplace(folder, &sample).first->second;
    if (same_folder->label != sample.label && clash.first == nullptr) clash = {&sample, same_folder};
    one_folder_each &= by_label.emplace(sample.label, folder).first->second == folder;
    one_folder_each &= valid_utf8_length(folder) == folder.size();
  }
  if (const auto [later, earlier] = clash; later != nullptr) {
    findings.notice(
        "{}'{}' has the label {} here, but {} in {}", listing.origin(*later), folder_of(later->file),
        listing.classes[later->label], listing.classes[earlier->label],
        earlier->list < 0 ? earlier->file : fmt::format("{}:{}", listing.lists[earlier->list], earlier->line));
    return {};
  }
  if (!one_folder_each) by_label.clear();
  return by_label;
}

// Leaves out the samples whose label's number is past `largest`, negative or missing.
void refuse_numbers(Listing& listing, int64_t largest, Findings& findings) {
  std::vector<bool> is_refused;
  for (const std::string& name : listing.classes.names()) {
    const int64_t number = parse_integer(name).value_or(-1);
    is_refused.push_back(number < 0 || number > largest);
  }
  std::erase_if(listing.samples, [&](const Sample& sample) {
    if (!is_refused[sample.label]) return false;
    findings.error("{}{}", listing.origin(sample), describe_bad_class_number(listing.classes[sample.label]));
    return true;
  });
}

// One class for each number that occurs. Its name keeps any leading zeros, and loses any decimals.
std::vector<int64_t> join_by_value(Listing& listing) {
  std::map<int64_t, std::string> padded;
  for (const std::string& name : listing.classes.names()) {
    const std::optional<int64_t> number = parse_integer(name);
    if (number && name.starts_with('0')) padded.try_emplace(*number, name, 0, name.find_first_of(".,"));
  }
  std::vector<int64_t> numbers;
  rename_classes(listing, [&](int32_t label) {
    const int64_t number = parse_integer(listing.classes[label]).value_or(0);
    return padded.try_emplace(number, std::to_string(number)).first->second;
  });
  for (const std::string& name : listing.classes.names()) numbers.push_back(parse_integer(name).value_or(0));
  return numbers;
}

void use_as_indices(Listing& listing, const std::vector<int64_t>& numbers,
                    const std::map<int32_t, std::string>& folders) {
  const std::vector<std::string> spellings = listing.classes.names();
  for (Sample& sample : listing.samples) sample.label = static_cast<int32_t>(numbers[sample.label]);
  listing.number_classes();
  std::vector<std::string> names = listing.classes.names();
  for (size_t label = 0; label < spellings.size(); ++label) {
    if (numbers[label] < std::ssize(names)) names[numbers[label]] = spellings[label];
  }
  std::vector<std::string> after_folders = names;
  for (const auto& [label, folder] : folders) {
    if (numbers[label] < std::ssize(names)) after_folders[numbers[label]] = folder;
  }
  const bool are_distinct = std::set(after_folders.begin(), after_folders.end()).size() == names.size();
  listing.classes.assign(are_distinct ? std::move(after_folders) : std::move(names));
}

// The run's classes that are integers, by their value.
std::map<int64_t, int64_t> numbered_classes(const DataRequest& request) {
  std::map<int64_t, int64_t> indices;
  for (int64_t index = 0; index < std::ssize(request.classes); ++index) {
    if (const auto number = parse_integer(request.classes[index])) indices.emplace(*number, index);
  }
  return indices;
}

// False, after any notice that is due, if some label is a word.
bool are_numbers(const Listing& listing, Findings& findings) {
  const std::vector<std::string>& names = listing.classes.names();
  const auto first_with = [&](auto is_wanted) -> const Sample* {
    std::vector<bool> wanted(names.size());
    std::transform(names.begin(), names.end(), wanted.begin(), is_wanted);
    const auto found =
        std::ranges::find_if(listing.samples, [&](const Sample& sample) { return wanted[sample.label]; });
    return found != listing.samples.end() ? &*found : nullptr;
  };
  const Sample* word = first_with([](std::string_view name) { return !parse_integer(name) && !marks_a_gap(name); });
  if (first_with([](std::string_view name) { return parse_integer(name).has_value(); }) != nullptr) {
    if (word == nullptr) return true;
    findings.notice("{}the label '{}' is not an integer, so all labels are taken as names", listing.origin(*word),
                    names[word->label]);
  }
  if (const Sample* gap = first_with(marks_a_gap)) {
    findings.notice("{}'{}' is taken as a class; if it marks a missing label, remove its rows", listing.origin(*gap),
                    names[gap->label]);
  }
  return false;
}

}  // namespace

std::optional<int64_t> parse_integer(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string_view rest = text.substr(end - text.data());
  const bool whole = rest.empty() || rest == ".0" || rest == ".00" || rest == ",0" || rest == ",00";
  return error == std::errc() && whole ? std::optional(value) : std::nullopt;
}

std::string_view folder_of(std::string_view file) {
  file = file.substr(0, file.rfind('/'));
  return file.substr(file.rfind('/') + 1);
}

void read_numbers(Listing& listing, const DataRequest& request, ClassNames names, Findings& findings) {
  if (!are_numbers(listing, findings)) return;
  refuse_numbers(listing, INT64_MAX, findings);
  const std::vector<int64_t> numbers = join_by_value(listing);
  if (numbers.empty()) return;
  std::map<int32_t, std::string> folders = folders_of_labels(listing, findings);

  const std::vector<std::string>& known = request.classes;
  const std::map<int64_t, int64_t> in_run = numbered_classes(request);
  const int64_t largest = std::ranges::max(numbers);
  const int64_t used =
      std::ssize(known) + std::ranges::count_if(numbers, [&](int64_t n) { return n >= std::ssize(known); });
  const bool are_sparse = largest >= 2 * used && !request.keeps_numbers;
  if (!are_sparse && std::ranges::all_of(in_run, [](const auto& entry) { return entry.first == entry.second; })) {
    if (names == ClassNames::numbers || folders.size() == 1) folders.clear();
    refuse_numbers(listing, limits::kClasses - 1, findings);
    return use_as_indices(listing, numbers, folders);
  }

  if (known.empty()) {
    findings.notice("the labels go up to {} but only {} of them occur, so they are taken as names and not as indices",
                    largest, used);
  }
  const std::set<std::string> known_names(known.begin(), known.end());
  const bool knows_folders = names == ClassNames::folders && std::ranges::any_of(folders, [&](const auto& entry) {
                               return known_names.contains(entry.second);
                             });
  rename_classes(listing, [&](int32_t label) {
    const int64_t number = numbers[label];
    if (in_run.contains(number)) return known[in_run.at(number)];
    const bool is_index = number < std::ssize(known) && !parse_integer(known[number]);
    return knows_folders ? folders.at(label) : is_index ? known[number] : listing.classes[label];
  });
}

void spell_numbers_as_run(Listing& listing, const DataRequest& request) {
  const std::map<int64_t, int64_t> in_run = numbered_classes(request);
  if (listing.numbered || in_run.empty()) return;
  const std::set<std::string> known(request.classes.begin(), request.classes.end());
  rename_classes(listing, [&](int32_t label) {
    const std::string& name = listing.classes[label];
    const std::optional<int64_t> number = parse_integer(name);
    return number && in_run.contains(*number) && !known.contains(name) ? request.classes[in_run.at(*number)] : name;
  });
}

}  // namespace holdfast
