#include "methods/trainer/scenario.h"

#include "data/scenario/tasks.h"
#include "kernels/backend/host/host_memory.h"
#include "kernels/base/error.h"
#include "methods/trainer/storage/format_1.h"

namespace holdfast {
namespace {

void append(std::vector<int32_t>& whole, const std::vector<int32_t>& part) {
  whole.insert(whole.end(), part.begin(), part.end());
}

std::string unique_among(const std::vector<std::string>& names, const std::string& name) {
  std::string unique = name;
  for (int count = 2; std::find(names.begin(), names.end(), unique) != names.end(); ++count) {
    unique = fmt::format("{} ({})", name, count);
  }
  return unique;
}

// Where the run does not know all that it trained on, no further image can become a test image.
void keep_only_known_tests(Domain& domain, const Dataset& data, const Sides& sides) {
  const auto is_known = [&](int32_t row) { return sides.of(data.ids[row]).has_value(); };
  const auto unknown = std::stable_partition(domain.test.begin(), domain.test.end(), is_known);
  if (domain.is_held_back) domain.train.insert(domain.train.end(), unknown, domain.test.end());
  domain.test.erase(unknown, domain.test.end());
}

// By pixels and label.
using RowIndex = std::unordered_multimap<uint64_t, int32_t>;

RowIndex index_rows(const Dataset& data) {
  RowIndex rows(data.rows());
  for (int32_t row = 0; row < data.rows(); ++row) rows.emplace(data.ids[row].pixels + data.labels[row], row);
  return rows;
}

// Takes the rows of the listed images, in the list's order. Copies get a row each, as they had at first.
Domain take_images(const Source& source, RowIndex& rows, const std::string& place) {
  Domain domain{source.name};
  for (const auto& [id, label, side] : source.images) {
    if (side != Split::train && side != source.request.scored_side()) continue;
    const auto found = rows.find(id.pixels + label);
    if (found == rows.end()) {
      fail(ErrorKind::data, "the {} images of {} in {} have changed since the run began; give the old ones with --data",
           side == Split::train ? "training" : "test", source.name, place);
    }
    (side == Split::train ? domain.train : domain.test).push_back(found->second);
    rows.erase(found);
  }
  return domain;
}

// One domain with the test images of the parts, and nothing else of them. Its size and classes are those of `like`.
Dataset copy_tests(std::span<const Dataset> parts, const Dataset& like) {
  Dataset all{.size = like.size, .classes = like.classes, .domains = {{}}};
  int64_t count = 0;
  for (const Dataset& part : parts) count += std::ssize(part.domains[0].test);
  if (count == 0) return all;
  const auto pixels = allocate_host(count * all.size.bytes(), {"a domain's test images", "give fewer"});
  for (const Dataset& part : parts) {
    for (const int32_t row : part.domains[0].test) {
      std::copy_n(part.image(row), all.size.bytes(), pixels.get() + all.rows() * all.size.bytes());
      all.domains[0].test.push_back(static_cast<int32_t>(all.rows()));
      all.labels.push_back(part.labels[row]);
    }
  }
  all.pixels = pixels;
  return all;
}

}  // namespace

void Scenario::inherit(History of_first_weights, const DataRequest& request) {
  list_images(of_first_weights, load_, common_, {&request, 1});
  history_.inherited = std::move(of_first_weights.inherited);
  for (size_t domain = 0; const Origin& origin : of_first_weights.origins) {
    const std::string& name = of_first_weights.results.domains[domain++];
    if (!origin.lists_all_training) observer_.notice(fmt::format("{} of the --init run: {}", name, kSplitIsLost));
    for (const Source& source : origin.sources) {
      std::copy_if(source.images.begin(), source.images.end(), std::back_inserter(history_.inherited),
                   [](const SeenImage& image) { return image.side == Split::train; });
    }
  }
}

void Scenario::take_tests_from(const DataRequest& request) {
  list_images(history_, load_, common_, {&request, 1});
  DataRequest scoring = history_.request_to_find(request, common_);
  scoring.skip_damaged = request.skip_damaged;
  Dataset data = load_(scoring, {.progress = observer_.progress});
  if (history_.results.is_class_incremental()) split_into_tasks(data, history_.results.task_classes, 0);
  const std::vector<std::string>& names = history_.results.domains;
  std::vector<Match> matches = history_.match(data);
  if (matches.size() == 1 && names.size() == 1) matches[0].domain = 0;
  if (std::none_of(matches.begin(), matches.end(), [](const Match& match) { return match.domain; })) {
    fail(ErrorKind::usage, "--old-data {} has none of the run's domains, which are {}", request.source,
         fmt::join(names, ", "));
  }

  const Sides sides = history_.sides();
  for (size_t i = 0; i < matches.size(); ++i) {
    if (!matches[i].domain) continue;
    const Domain& domain = data.domains[i];
    Domain same{.name = domain.name, .drawn_from = domain.drawn_from}, others = same;
    for (const int32_t row : rows_of(domain)) {
      if (data.labels[row] >= std::ssize(history_.results.classes)) continue;
      const std::optional<Split> side = sides.of(data.ids[row]);
      if (side == request.scored_side()) same.test.push_back(row);
      if (!side) others.test.push_back(row);
    }
    Origin& origin = history_.origins[*matches[i].domain];
    if (!same.test.empty()) {
      origin.add(Source::of(data, same, request));
    } else if (!others.test.empty() && (origin.lists_all_training || !domain.test.empty())) {
      observer_.notice(fmt::format("from now on {} is scored on other images than before", names[*matches[i].domain]));
      for (Source& source : origin.sources) source.is_scored = false;
      origin.add(Source::of(data, others, request));
    } else {
      observer_.notice(fmt::format("--old-data has no image of {} that is sure not to have been trained on",
                                   names[*matches[i].domain]));
    }
  }
}

// The earlier tasks are never learnt again, so they keep only their test images.
void Scenario::split_by_class(Dataset& data, int count, const Sides& sides) const {
  const std::vector<Range>& earlier = history_.results.task_classes;
  split_into_tasks(data, earlier, count);
  for (Domain& task : std::span(data.domains).first(data.domains.size() - count)) {
    std::erase_if(task.train, [&](int32_t row) { return sides.of(data.ids[row]).has_value(); });
    if (task.train.empty()) continue;
    observer_.notice(fmt::format("not training on {} new images of {}: a run with --tasks learns only new classes",
                                 task.train.size(), describe_task(task, data.classes)));
    task.train.clear();
  }
}

void Scenario::add(const DataRequest& given, bool together) {
  list_images(history_, load_, common_, {&given, 1});
  Results& results = history_.results;
  const Sides sides = history_.sides();
  DataRequest request = given;
  request.classes = results.classes;
  request.sides = &sides;
  request.extends_run = !results.domains.empty();
  Dataset data = load_(request, observer_);
  if (request.tasks > 0) split_by_class(data, request.tasks, sides);

  const std::vector<Match> matches = history_.match(data, /*by_name_only=*/request.source == kInMemory);
  const bool is_named = !request.domains.empty() && request.tasks == 0;
  const int first_task = history_.first_latest_task = results.task_count();
  std::map<int, Domain> at_hand;
  for (size_t i = 0; i < matches.size(); ++i) {
    Domain& domain = data.domains[i];
    const auto& [known, is_namesake, new_training] = matches[i];
    // A mere copy is a domain of its own to someone who asks for it by its name.
    const bool is_new = !known || (is_named && !is_namesake && new_training == 0);
    const int index = is_new ? static_cast<int>(results.domains.size()) : *known;
    if (is_new) history_.origins.emplace_back();
    Origin& origin = history_.origins[index];
    if (!origin.lists_all_training) keep_only_known_tests(domain, data, sides);

    const int task = together ? first_task : results.task_count();
    if ((is_new || is_named) && domain.train.empty()) {
      fail(ErrorKind::data, "the domain {} has no training images; add some, or leave it out with --domains",
           domain.name);
    }
    if (is_new) {
      results.add_domain(unique_among(results.domains, domain.name), task, domain.classes);
    } else {
      const std::string& name = results.domains[index];
      if (!is_namesake) observer_.notice(fmt::format("{} is the run's {}, by its images", domain.name, name));
      if (is_named || new_training > 0) {
        results.add_to_task(index, task);
        observer_.notice(origin.lists_all_training
                             ? fmt::format("{} is learnt again, from {} images, {} of them new", name,
                                           domain.train.size(), new_training)
                             : fmt::format("{} is learnt again, from {} images; no new one is held back", name,
                                           domain.train.size()));
        origin.digests.reset();  // its last source must stay the one to resume from
      } else {
        observer_.notice(fmt::format("{} is learnt already, so it is only scored", name));
      }
    }
    origin.add(Source::of(data, domain, request));
    at_hand[index] = std::move(domain);
  }
  if (results.task_count() == first_task) {
    fail(ErrorKind::usage,
         "{} has no training image that the run has not learnt; --domains names domains to learn again",
         request.source);
  }
  results.classes = data.classes;
  set_loaded_data(std::move(data), std::move(at_hand));
}

void Scenario::reload(const std::string& source, const std::string& image_root) {
  const std::vector<int> latest = history_.latest_domains();
  DataRequest request = history_.request_to_find(history_.origins[latest[0]].last_source().request, common_);
  request.use = DataUse::as_listed;
  if (!source.empty()) request.source = source;
  if (!image_root.empty()) request.image_root = image_root;
  request.domains = history_.latest_data_domains();

  const LoadObserver quiet{.progress = observer_.progress};  // its notices were given when the run began
  std::optional<Dataset> data = try_to_load(load_, request, quiet);
  request.domains.clear();  // since they may have been renamed
  try {
    if (!data) data = load_(request, quiet);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::data && error.kind() != ErrorKind::usage) throw;
    fail(ErrorKind::data, "cannot load the run's data: {}; if it has moved, give its place with --data", error.what());
  }
  list_images(history_, load_, common_, {&request, 1});

  RowIndex rows = index_rows(*data);
  std::map<int, Domain> at_hand;
  for (const int domain : latest) {
    Origin& origin = history_.origins[domain];
    if (origin.digests) {
      fail(ErrorKind::data, "the images of {} in {} have changed since the run began; give the old ones with --data",
           origin.last_source().name, request.source);
    }
    at_hand[domain] = take_images(origin.sources.back(), rows, request.source);
    origin.sources.back().move_to(request);
  }
  data->classes = history_.results.classes;  // a domain that was added beside them may have more
  set_loaded_data(std::move(*data), std::move(at_hand));
}

void Scenario::set_loaded_data(Dataset data, std::map<int, Domain> domains) {
  const Results& results = history_.results;
  data.domains.assign(results.task_count(), {});
  for (int task = 0; task < results.task_count(); ++task) {
    data.domains[task].name = results.task_name(task);
    if (results.is_class_incremental()) {
      const std::vector<int>& members = results.tasks[task];
      data.domains[task].classes = {results.classes_of(members.front()).begin, results.classes_of(members.back()).end};
    }
    if (task < history_.first_latest_task) continue;
    for (const int domain : results.tasks[task]) {
      append(data.domains[task].train, domains[domain].train);
      append(data.domains[task].test, domains[domain].test);
    }
  }
  for (auto& [index, domain] : domains) tests_[index] = std::move(domain.test);
  common_.image_size = data.size;
  common_.bit_depth = data.bit_depth;
  tasks_ = std::move(data);
}

std::optional<Dataset> Scenario::load_tests(const Source& source, Range classes) const {
  DataRequest request = history_.request_to_find(source.request, common_);
  request.domains = source.domains();
  std::optional<Dataset> data = try_to_load(load_, request);
  if (!data && history_.results.is_class_incremental()) {
    request.domains.clear();  // the others may still be there
    data = try_to_load(load_, request);
  }
  if (!data) return std::nullopt;
  Sides listed;
  for (const SeenImage& image : source.images) listed.add(image.id, image.side);
  std::vector<int32_t> rows;
  for (const Domain& domain : data->domains) append(rows, rows_of(domain));
  std::erase_if(rows, [&](int32_t row) {
    const int32_t label = data->labels[row];
    return listed.of(data->ids[row]) != request.scored_side() || label < classes.begin || label >= classes.end;
  });
  data->domains = {{.test = std::move(rows)}};
  return data;
}

Dataset Scenario::gather_tests(int domain) {
  const Origin& origin = history_.origins[domain];
  std::vector<Dataset> parts;
  for (const Source& source : origin.sources) {
    if (tests_.contains(domain) && &source == &origin.sources.back()) {
      parts.push_back({tasks_.size, {}, {{.test = tests_.at(domain)}}, tasks_.labels, tasks_.pixels});
    } else if (source.test_count() > 0) {
      if (auto data = load_tests(source, history_.results.classes_of(domain))) parts.push_back(std::move(*data));
    }
  }
  Dataset all = copy_tests(parts, tasks_);

  const std::string& name = history_.results.domains[domain];
  const int64_t listed = origin.test_count();
  std::string& reason = history_.results.unscored[domain] = {};
  if (all.rows() == 0) {
    reason = listed == 0 && !origin.lists_all_training ? kSplitIsLost
             : listed == 0 && !origin.digests
                 ? "it has no test images"
                 : "its test images are gone or have changed; learn's --old-data gives some";
    observer_.notice(fmt::format("{} is not scored: {}", name, reason));
  } else if (all.rows() < listed) {
    observer_.notice(fmt::format("{} is scored on {} of its {} test images; the others are gone or have changed", name,
                                 all.rows(), listed));
  }
  return all;
}

void Scenario::for_each_test(Learner& learner, const TestVisitor& visit) {
  for (int domain = 0; domain < std::ssize(history_.origins); ++domain) {
    if (history_.results.classes_of(domain).end > learner.context().known_classes()) continue;
    const int64_t listed = history_.origins[domain].test_count();
    if (listed > 0 && tests_.contains(domain) && std::ssize(tests_.at(domain)) == listed) {
      history_.results.unscored[domain].clear();
      visit(domain, learner.context().images(), tests_.at(domain));
      continue;
    }
    if (!gathered_.contains(domain)) gathered_.emplace(domain, gather_tests(domain));
    const Dataset& data = gathered_.at(domain);
    if (data.rows() == 0) continue;
    visit(domain, ImageStore(learner.context().device(), data, ImageStore::Placement::streamed), data.domains[0].test);
  }
}

std::vector<Score> Scenario::score(Learner& learner) {
  std::vector<Score> scores(history_.origins.size());
  for_each_test(learner, [&](size_t domain, const ImageStore& images, std::span<const int32_t> rows) {
    scores[domain] = learner.score(images, rows, history_.results.classes_of(static_cast<int>(domain)));
  });
  return scores;
}

}  // namespace holdfast
