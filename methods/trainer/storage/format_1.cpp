#include "methods/trainer/storage/format_1.h"

#include <map>

#include "data/scenario/digest.h"
#include "kernels/base/error.h"
#include "kernels/base/random.h"
#include "methods/core/state.h"
#include "methods/trainer/data_options.h"

namespace holdfast {
namespace {

// Takes out of `rows` those that format 1 held back, and returns them.
std::vector<int32_t> draw(std::vector<int32_t>& rows, double fraction, const Dataset& data,
                          const DomainDigests& digests) {
  std::map<int32_t, std::vector<int32_t>> by_class;
  for (const int32_t row : rows) by_class[data.labels[row]].push_back(row);
  std::vector<int32_t> held;
  for (auto& [label, members] : by_class) {
    const int64_t size = std::ssize(members);
    const int64_t count = std::min(std::max<int64_t>(std::llround(fraction * size), 1), size - 1);
    if (digests.source.request.hold_back == HoldBack::random) {
      Random(digests.seed, fmt::format("hold back {}/{}", digests.source.name, data.classes[label]))
          .shuffle(std::span(members));
    }
    held.insert(held.end(), members.end() - count, members.end());
  }
  std::sort(held.begin(), held.end());
  std::erase_if(rows, [&](int32_t row) { return std::binary_search(held.begin(), held.end(), row); });
  return held;
}

Domain split_as_then(Domain domain, const Dataset& data, const DomainDigests& digests) {
  const DataRequest& then = digests.source.request;
  if (domain.is_held_back) domain.test = draw(domain.train, then.test_fraction, data, digests);
  if (then.validation > 0)
    domain.set_aside = std::exchange(domain.test, draw(domain.train, then.validation, data, digests));
  for (std::vector<int32_t>* rows : {&domain.train, &domain.test, &domain.set_aside}) {
    std::erase_if(*rows, [&](int32_t row) { return data.ids[row].pixels == 0; });
  }
  return domain;
}

void list_from(Origin& origin, const Dataset& data, const DataRequest& place) {
  for (size_t i = 0; i < data.domains.size() && origin.digests; ++i) {
    const DomainDigests digests = *origin.digests;
    Domain domain = split_as_then(data.domains[i], data, digests);
    const bool same_training = digest_of(data, domain.train) == digests.train;
    if (domain.is_held_back && digest_of(data, domain.test) != digests.test) {
      // --old-data may have given the domain a whole folder of test images.
      domain.test.insert(domain.test.end(), domain.train.begin(), domain.train.end());
    }
    const bool same_tests = digest_of(data, domain.test) == digests.test;
    if (!same_training && !same_tests) continue;
    if (!same_training) domain.train.clear();
    if (!same_tests) domain.test.clear();
    if (same_training && same_tests) origin.digests.reset();
    origin.lists_all_training |= same_training;
    origin.add(Source::of(data, domain, place));
  }
}

// Format 1 let copies of an image be on both sides, and listed a domain that had gained images as "NAME (2)".
void stop_scoring_what_was_trained_on(History& history) {
  const Sides sides = history.sides();
  for (size_t domain = 0; domain < history.origins.size(); ++domain) {
    const bool repeats_lost_split =
        std::any_of(&history.origins[0], &history.origins[domain], [&](const Origin& first) {
          return first.digests && !first.lists_all_training &&
                 history.results.domains[domain].starts_with(first.digests->source.name + " (") &&
                 std::none_of(first.sources.begin(), first.sources.end(), std::mem_fn(&Source::test_count));
        });
    Origin& origin = history.origins[domain];
    if (repeats_lost_split) origin.lists_all_training = false;
    for (Source& source : origin.sources) {
      std::erase_if(source.images, [&](const SeenImage& image) {
        return image.side != Split::train && (repeats_lost_split || sides.of(image.id) == Split::train);
      });
    }
  }
}

}  // namespace

void list_memory(History& history, const TensorFile& state) {
  const HostTensor* pixels = state.find("memory/pixels");
  if (pixels == nullptr || pixels->bytes.empty()) return;
  State memory = State::loading_from(state);
  std::vector<int32_t> task_of, labels;
  memory.numbers("memory/domains", task_of, {-1, history.results.task_count()});
  memory.numbers("memory/labels", labels);
  memory.require(!labels.empty() && labels.size() == task_of.size(), "memory/labels");
  const size_t bytes = pixels->bytes.size() / labels.size();
  for (size_t slot = 0; slot < labels.size(); ++slot) {
    if (task_of[slot] < 0) continue;
    const uint64_t digest = image_digest(std::string_view(pixels->bytes).substr(slot * bytes, bytes));
    std::vector<Source>& sources = history.origins[history.results.tasks[task_of[slot]][0]].sources;
    sources.resize(1);
    sources[0].images.push_back({{digest, digest}, labels[slot], Split::train});
  }
}

void list_images(History& history, const Loader& load, const DataRequest& common, std::span<const DataRequest> places) {
  const auto is_done = [&] {
    return std::none_of(history.origins.begin(), history.origins.end(),
                        [](const Origin& origin) { return origin.digests.has_value(); });
  };
  if (is_done()) return;
  const std::optional<ImageSize> size = parse_image_size(history.results.settings()["image-size"]);
  double validation = 0;
  const auto look_in = [&](DataRequest place, std::span<Origin> origins) {
    place = history.request_to_find(std::move(place), common);
    place.use = DataUse::as_listed;
    place.image_size = size;
    place.bit_depth = kFullBitDepth;
    place.validation = validation;
    if (const std::optional<Dataset> data = try_to_load(load, place)) {
      for (Origin& origin : origins) list_from(origin, *data, place);
    }
  };
  for (Origin& origin : history.origins) {
    if (!origin.digests) continue;
    DataRequest place = origin.digests->source.request;
    place.domains = {origin.digests->source.name};
    validation = place.validation;
    look_in(std::move(place), {&origin, 1});
  }
  for (DataRequest place : places) {
    place.domains.clear();
    if (!is_done()) look_in(std::move(place), history.origins);
  }
  stop_scoring_what_was_trained_on(history);
}

}  // namespace holdfast
