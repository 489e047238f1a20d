#include "methods/training/curriculum.h"

#include <fmt/format.h>

#include "kernels/common/error.h"
#include "methods/training/digest.h"

namespace holdfast {
namespace {

// So that it can be repeated from any working folder.
DataRequest anchored(DataRequest request) {
  for (std::string* path : {&request.source, &request.image_root}) {
    if (std::error_code absent; *path != "demo" && std::filesystem::exists(*path, absent)) {
      *path = std::filesystem::absolute(*path);
    }
  }
  request.classes.clear();
  request.domains.clear();
  return request;
}

void append(Domain& whole, const Domain& part) {
  whole.train.insert(whole.train.end(), part.train.begin(), part.train.end());
  whole.test.insert(whole.test.end(), part.test.begin(), part.test.end());
}

std::string unique_among(const std::vector<std::string>& names, const std::string& name) {
  std::string unique = name;
  for (int count = 2; std::find(names.begin(), names.end(), unique) != names.end(); ++count) {
    unique = fmt::format("{} ({})", name, count);
  }
  return unique;
}

}  // namespace

DataRequest Curriculum::completed(DataRequest request) const {
  request.image_size = common_.image_size;
  request.threads = common_.threads;
  request.cache = common_.cache;
  request.classes = history_.results.classes;
  request.adds_classes = true;
  return request;
}

bool Curriculum::is_learnt_already(const Origin& origin, bool was_asked_for) {
  if (was_asked_for) return false;
  const auto earlier = std::span(history_.origins).first(history_.first_of_latest_data);
  for (Origin& known : earlier) {
    if (known.train_digest != origin.train_digest) continue;
    observer_.notice(fmt::format("{} is learnt already, so it is only scored", origin.name));
    if (known.test_digest == origin.test_digest) known = origin;
    return true;
  }
  if (std::any_of(earlier.begin(), earlier.end(), [&](const Origin& known) { return known.name == origin.name; })) {
    fail(ErrorKind::usage, "the run has learnt a domain {} from other pictures; say with --domains which ones to learn",
         origin.name);
  }
  return false;
}

void Curriculum::add(const DataRequest& request, bool together) {
  Dataset data = load_(completed(request), observer_);
  Results& results = history_.results;
  history_.first_of_latest_data = static_cast<int>(results.domains.size());
  const int first_lesson = results.lesson_count();
  std::vector<Domain> fresh;
  for (Domain& domain : data.domains) {
    Origin origin{anchored(request), domain.name, digest_of(data, domain.train), digest_of(data, domain.test)};
    if (is_learnt_already(origin, !request.domains.empty())) continue;
    results.add_domain(unique_among(results.domains, domain.name), together ? first_lesson : results.lesson_count());
    history_.origins.push_back(std::move(origin));
    fresh.push_back(std::move(domain));
  }
  if (fresh.empty()) {
    fail(ErrorKind::usage, "{} has no domain that the run has not learnt; --domains names ones to learn again",
         request.source);
  }
  data.domains = std::move(fresh);
  results.classes = data.classes;
  take_to_hand(std::move(data));
}

void Curriculum::reload(const std::string& source, const std::string& image_root) {
  const auto origins = std::span(history_.origins).subspan(history_.first_of_latest_data);
  DataRequest request = completed(origins[0].request);
  if (!source.empty()) request.source = source;
  if (!image_root.empty()) request.image_root = image_root;
  request.may_be_renamed = true;
  for (const Origin& origin : origins) request.domains.push_back(origin.name);

  Dataset data;
  try {
    data = load_(request, {.progress = observer_.progress});  // its notices were given when the run began
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::data && error.kind() != ErrorKind::usage) throw;
    fail(ErrorKind::data, "cannot load the run's data: {}; if it has moved, give its place with --data", error.what());
  }
  for (size_t i = 0; i < origins.size(); ++i) {
    const Domain& domain = data.domains.at(i);
    const bool same_training = digest_of(data, domain.train) == origins[i].train_digest;
    if (!same_training || digest_of(data, domain.test) != origins[i].test_digest) {
      fail(ErrorKind::data,
           "the {} pictures of {} in {} have changed since the run began; give the old ones with --data",
           same_training ? "test" : "training", domain.name, request.source);
    }
    origins[i].request = anchored(request);
  }
  data.classes = history_.results.classes;  // a domain that was added beside them may have more
  take_to_hand(std::move(data));
}

void Curriculum::take_to_hand(Dataset data) {
  const Results& results = history_.results;
  std::vector<Domain> lessons(results.lesson_count());
  for (size_t domain = history_.first_of_latest_data; const Domain& pictures : data.domains) {
    append(lessons[results.lesson_of[domain++]], pictures);
    tests_.push_back(pictures.test);
  }
  for (int lesson = 0; lesson < results.lesson_count(); ++lesson) lessons[lesson].name = results.lesson_name(lesson);
  common_.image_size = data.size;
  lessons_ = std::move(data);
  lessons_.domains = std::move(lessons);
}

void Curriculum::take_tests_from(const DataRequest& request) {
  DataRequest scoring = completed(request);
  scoring.only_scores = true;
  scoring.adds_classes = false;
  const auto earlier = std::span(history_.origins).first(history_.first_of_latest_data);
  const auto names = std::span(history_.results.domains).first(earlier.size());
  Dataset data = load_(scoring, observer_);
  if (data.domains.size() == 1 && earlier.size() == 1 && data.domains[0].name != earlier[0].name) {
    scoring.domains = {earlier[0].name};  // the name decides which pictures are held back
    scoring.may_be_renamed = true;
    data = load_(scoring, {});
  }
  bool found_one = false;
  for (const Domain& domain : data.domains) {
    const uint64_t digest = digest_of(data, rows_to_score(data, domain, earlier));
    auto origin =
        std::find_if(earlier.begin(), earlier.end(), [&](const Origin& known) { return known.test_digest == digest; });
    if (origin == earlier.end()) {
      origin = earlier.begin() + (std::find(names.begin(), names.end(), domain.name) - names.begin());
      if (origin == earlier.end()) continue;
      observer_.notice(fmt::format("from now on {} is scored on other pictures than before", domain.name));
    }
    *origin = {anchored(request), domain.name, origin->train_digest, digest};
    found_one = true;
  }
  if (!found_one) {
    fail(ErrorKind::usage, "--old-data {} has none of the run's domains, which are {}", request.source,
         fmt::join(names, ", "));
  }
}

void Curriculum::for_each_test(Learner& learner, const TestVisitor& visit) {
  const size_t first_at_hand = history_.first_of_latest_data;
  for (size_t domain = 0; domain < first_at_hand; ++domain) {
    if (missing_.contains(domain)) continue;
    const Origin& origin = history_.origins[domain];
    DataRequest request = completed(origin.request);
    request.domains = {origin.name};
    request.only_scores = request.may_be_renamed = true;
    Dataset data;
    std::vector<int32_t> rows;
    try {
      data = load_(request, {});
      rows = rows_to_score(data, data.domains.at(0), std::span(&origin, 1));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::data && error.kind() != ErrorKind::usage) throw;
    }
    if (rows.empty() || digest_of(data, rows) != origin.test_digest) {
      observer_.notice(fmt::format("{} is not scored: its test pictures {}; learn's --old-data gives some",
                                   history_.results.domains[domain], rows.empty() ? "are gone" : "have changed"));
      missing_.insert(domain);
      continue;
    }
    data.classes = history_.results.classes;
    visit(domain, PictureStore(learner.context().device(), data, PictureStore::Placement::streamed), rows);
  }
  for (size_t i = 0; i < tests_.size(); ++i) {
    if (!tests_[i].empty()) visit(first_at_hand + i, learner.context().pictures(), tests_[i]);
  }
}

std::vector<Score> Curriculum::score(Learner& learner) {
  std::vector<Score> scores(history_.origins.size());
  for_each_test(learner, [&](size_t domain, const PictureStore& pictures, std::span<const int32_t> rows) {
    scores[domain] = learner.score(pictures, rows);
  });
  return scores;
}

}  // namespace holdfast
