#include "data/readers/splits.h"

#include <algorithm>
#include <set>

namespace holdfast {
namespace {

struct SplitWord {
  std::string_view word;
  Split split;
  bool is_plain;
};

constexpr SplitWord kSplitWords[] = {
    {"train", Split::train, true},     {"training", Split::train, true}, {"trainval", Split::train, false},
    {"val", Split::val, true},         {"valid", Split::val, true},      {"validation", Split::val, true},
    {"validate", Split::val, false},   {"dev", Split::val, false},       {"eval", Split::val, false},
    {"evaluation", Split::val, false}, {"test", Split::test, true},      {"testing", Split::test, true},
    {"holdout", Split::test, false},   {"heldout", Split::test, false}};

constexpr std::string_view kSeparators = " _-.()[]";

// Words that add nothing to a split's name.
bool is_padding(std::string_view word) {
  constexpr std::string_view kWords[] = {"set",  "data",  "dataset", "split",  "image",       "images",  "img",
                                         "imgs", "files", "list",    "labels", "annotations", "metadata"};
  return std::ranges::count(kWords, lowercase(word)) > 0;
}

// A word ends at a separator, where digits begin or end, and before the capital of "TestSet".
std::vector<std::string_view> words_of(std::string_view name) {
  const auto is_in = [](char letter, char first, char last) { return letter >= first && letter <= last; };
  const auto joins = [&](char before, char letter) {
    return kSeparators.find(letter) == std::string_view::npos && is_in(before, '0', '9') == is_in(letter, '0', '9') &&
           !(is_in(before, 'a', 'z') && is_in(letter, 'A', 'Z'));
  };
  std::vector<std::string_view> words;
  for (size_t start = 0, end = 0; (start = name.find_first_not_of(kSeparators, end)) != std::string_view::npos;) {
    for (end = start + 1; end < name.size() && joins(name[end - 1], name[end]);) ++end;
    words.push_back(name.substr(start, end - start));
  }
  return words;
}

// "train", and also "trainset".
const SplitWord* split_word(std::string_view word) {
  const std::string lower = lowercase(word);
  for (const SplitWord& known : kSplitWords) {
    if (lower == known.word || (lower.starts_with(known.word) && is_padding(word.substr(known.word.size())))) {
      return &known;
    }
  }
  return nullptr;
}

// The part of a name from the first of these words to the last.
std::string text_of(std::span<const std::string_view> words) {
  return words.empty() ? "" : std::string(words.front().begin(), words.back().end());
}

}  // namespace

std::optional<SplitName> find_split(std::string_view name) {
  const std::vector<std::string_view> words = words_of(name);
  if (words.size() == 2 && lowercase(words[1]) == "out" && split_word(std::string(words[0]) + "out") != nullptr) {
    return SplitName{Split::test, "", false};  // held_out
  }
  if (std::ranges::count_if(words, split_word) != 1) return std::nullopt;
  const auto found = std::ranges::find_if(words, split_word);
  std::span<const std::string_view> before(words.begin(), found), after(found + 1, words.end());
  while (!before.empty() && is_padding(before.back())) before = before.first(before.size() - 1);
  while (!after.empty() && is_padding(after.front())) after = after.subspan(1);
  const std::string rest = text_of(before) + (before.empty() || after.empty() ? "" : "_") + text_of(after);
  const SplitWord& word = *split_word(*found);
  return SplitName{word.split, rest, word.is_plain && rest.empty()};
}

std::optional<Split> parse_split(std::string_view name) {
  for (const SplitWord& known : kSplitWords) {  // the usual case, once for each row of a manifest
    if (name == known.word) return known.split;
  }
  const std::optional<SplitName> found = find_split(name);
  return found && found->rest.empty() ? std::optional(found->split) : std::nullopt;
}

bool has_split_pair(std::span<const std::string> names) {
  std::set<std::string> trained, scored;
  for (const std::string& name : names) {
    if (const auto found = find_split(name))
      (found->split == Split::train ? trained : scored).insert(folded(found->rest));
  }
  return std::ranges::any_of(trained, [&](const std::string& rest) { return scored.contains(rest); });
}

std::vector<std::optional<SplitName>> splits_among(std::span<const std::string> names, bool are_splits) {
  std::vector<std::optional<SplitName>> splits;
  std::set<Split> plain;
  std::set<std::string> rests;
  for (const std::string& name : names) {
    const std::optional<SplitName>& found = splits.emplace_back(find_split(name));
    if (found && found->is_plain) plain.insert(found->split);
    if (found) rests.insert(folded(found->rest));
  }
  const bool is_paired = has_split_pair(names), names_domains = plain.empty() && is_paired && rests.size() > 1;
  const bool is_complete = plain.contains(Split::train) && plain.size() > 1;
  for (std::optional<SplitName>& found : splits) {
    if (!found || found->is_plain) continue;
    if (is_complete && !found->rest.empty()) {  // such as test_old, or Kaggle's unlabelled test1
      found.reset();
      continue;
    }
    if (found->rest.empty() && plain.contains(Split::val) && found->split == Split::val) found->split = Split::test;
    if (!names_domains) found->rest.clear();
    // Beside train, train_masks is something else.
    if (plain.empty() ? !is_paired && !are_splits : plain.contains(found->split)) found.reset();
  }
  return splits;
}

}  // namespace holdfast
