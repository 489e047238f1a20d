#include "data/scenario/arrange.h"

#include <algorithm>

#include "kernels/base/error.h"

namespace holdfast {
namespace {

constexpr int32_t kDropped = -1;

// Replaces the table, and each sample's index into it by `moved[index]`.
void renumber(Listing& listing, NameTable& table, int32_t Sample::*index, std::vector<std::string> names,
              const std::vector<int32_t>& moved) {
  for (Sample& sample : listing.samples) sample.*index = moved[sample.*index];
  std::erase_if(listing.samples, [&](const Sample& sample) { return sample.*index == kDropped; });
  table.assign(std::move(names));
}

std::map<std::string, int32_t> index_by_folded(const std::vector<std::string>& names) {
  std::map<std::string, int32_t> indices;
  for (int32_t i = 0; i < std::ssize(names); ++i) indices.emplace(folded(names[i]), i);
  return indices;
}

// Joins names that differ only in letter case, under the spelling met first, and sorts the table naturally.
void join_and_sort(Listing& listing, NameTable& table, int32_t Sample::*index, std::string_view what,
                   Findings& findings) {
  const std::map<std::string, int32_t> first = index_by_folded(table.names());
  std::vector<std::string> names;
  for (int32_t i = 0; i < table.size(); ++i) {
    const std::string& kept = table[first.at(folded(table[i]))];
    if (valid_utf8_length(table[i]) < table[i].size()) {
      findings.error("the name of the {} '{}' is not in UTF-8; rename its folder", what, table[i]);
    }
    if (kept == table[i]) {
      names.push_back(kept);
    } else {
      findings.notice("'{}' and '{}' are taken as one {}", kept, table[i], what);
    }
  }
  std::sort(names.begin(), names.end(), natural_less);
  const std::map<std::string, int32_t> sorted = index_by_folded(names);
  std::vector<int32_t> moved;
  for (const std::string& name : table.names()) moved.push_back(sorted.at(folded(name)));
  renumber(listing, table, index, std::move(names), moved);
}

// Classes are matched by name. One that has only a number takes that place in the table, even past a gap.
void adopt_classes(Listing& listing, const DataRequest& request, Findings& findings) {
  const std::vector<std::string>& known = request.classes;
  std::vector<std::string> table = known;
  const std::map<std::string, int32_t> indices = index_by_folded(known);
  std::vector<bool> occurs(listing.classes.size());
  for (const Sample& sample : listing.samples) occurs[sample.label] = true;
  std::vector<int32_t> moved(listing.classes.size(), kDropped);
  for (int32_t i = 0; i < listing.classes.size(); ++i) {
    const std::string& name = listing.classes[i];
    const bool has_place = listing.numbered && i < std::ssize(known);
    if (const auto found = indices.find(folded(name)); found != indices.end()) {
      moved[i] = found->second;
    } else if (has_place && (name == std::to_string(i) || known[i] == std::to_string(i))) {
      moved[i] = i;
    } else if (occurs[i] || (listing.numbered && !has_place)) {
      if (request.use == DataUse::learning) {
        findings.notice("the class '{}' is new to the run, and takes the index {}", name, table.size());
      }
      moved[i] = static_cast<int32_t>(table.size());
      table.push_back(name);
    }
  }
  renumber(listing, listing.classes, &Sample::label, std::move(table), moved);
}

int64_t relabel(std::span<Sample> samples, Split from, Split to) {
  int64_t count = 0;
  for (Sample& sample : samples) {
    if (sample.split != from) continue;
    sample.split = to;
    ++count;
  }
  return count;
}

}  // namespace

void arrange_classes(Listing& listing, const DataRequest& request, Findings& findings) {
  if (!listing.numbered) join_and_sort(listing, listing.classes, &Sample::label, "class", findings);
  if (!request.classes.empty()) adopt_classes(listing, request, findings);
}

void arrange_domains(Listing& listing, const DataRequest& request, Findings& findings) {
  join_and_sort(listing, listing.domains, &Sample::domain, "domain", findings);
  if (request.may_be_renamed && listing.domains.size() == 1 && request.domains.size() == 1) {
    listing.domains.assign(request.domains);
  }
  if (!request.domains.empty()) {
    const std::map<std::string, int32_t> indices = index_by_folded(listing.domains.names());
    std::vector<int32_t> moved(listing.domains.size(), kDropped);
    std::vector<std::string> names;
    for (const std::string& name : request.domains) {
      const auto found = indices.find(folded(name));
      if (found == indices.end()) {
        fail(ErrorKind::usage, "--domains names '{}', but {} has {}", name, request.source,
             some_of(listing.domains.names(), 20));
      }
      if (moved[found->second] != kDropped) fail(ErrorKind::usage, "--domains names '{}' twice", name);
      moved[found->second] = static_cast<int32_t>(names.size());
      names.push_back(listing.domains[found->second]);
    }
    renumber(listing, listing.domains, &Sample::domain, std::move(names), moved);
  }
  const auto by_domain = [](const Sample& a, const Sample& b) { return a.domain < b.domain; };
  if (!std::is_sorted(listing.samples.begin(), listing.samples.end(), by_domain)) {
    std::stable_sort(listing.samples.begin(), listing.samples.end(), by_domain);
  }
}

void arrange_splits(Listing& listing, const DataRequest& request, Findings& findings) {
  for (const Range rows : listing.domain_rows()) {
    const auto samples = std::span(listing.samples).subspan(rows.begin, rows.size());
    const std::string& domain = listing.domains[samples[0].domain];
    const auto has = [&](Split split) {
      return std::any_of(samples.begin(), samples.end(), [&](const Sample& sample) { return sample.split == split; });
    };
    relabel(samples, Split::none, Split::train);
    if (has(Split::test)) {
      if (has(Split::val)) findings.notice("{}: val is checked, but neither trained nor scored on", domain);
    } else if (relabel(samples, Split::val, Split::test) == 0 && !listing.unread.contains(folded(domain))) {
      listing.held_back.insert(domain);
    }
  }
  std::erase_if(listing.samples, [&](const Sample& sample) {
    if (!request.reads(Split::test)) return sample.split != Split::train;
    return request.use == DataUse::scoring && sample.split != Split::test &&
           !listing.held_back.contains(listing.domains[sample.domain]);
  });
}

}  // namespace holdfast
