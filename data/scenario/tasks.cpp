#include "data/scenario/tasks.h"

#include <set>
#include <utility>

#include "kernels/base/error.h"

namespace holdfast {
namespace {

void deal_classes(const Dataset& data, int count, std::vector<Range>& tasks) {
  int64_t first = tasks.empty() ? 0 : tasks.back().end;
  std::set<int32_t> labels;
  for (const Domain& domain : data.domains) {
    for (const int32_t row : domain.train) {
      if (data.labels[row] >= first) labels.insert(data.labels[row]);
    }
  }
  if (labels.empty() && !tasks.empty()) {
    fail(ErrorKind::usage, "a run with --tasks learns only new classes, and no training image here is of one");
  }
  if (std::ssize(labels) < count) {
    fail(ErrorKind::usage, "--tasks {} needs as many {}classes, but only {} have training images", count,
         tasks.empty() ? "" : "new ", labels.size());
  }
  const int64_t each = std::ssize(labels) / count, spare = std::ssize(labels) % count;
  auto next = labels.begin();
  for (int task = 0; task < count; ++task, first = tasks.back().end) {
    std::advance(next, each + (task < spare ? 1 : 0));
    tasks.push_back({first, *std::prev(next) + 1});
  }
}

}  // namespace

void split_into_tasks(Dataset& data, std::vector<Range> earlier, int count) {
  std::vector<Range> ranges = std::move(earlier);
  if (count > 0) deal_classes(data, count, ranges);

  std::vector<Domain> tasks;
  std::vector<size_t> task_of_class;
  for (const Range classes : ranges) {
    task_of_class.resize(classes.end, tasks.size());
    tasks.push_back({.name = fmt::format("task{}", tasks.size() + 1), .classes = classes});
  }
  for (const Domain& domain : data.domains) {
    for (const auto side : {&Domain::train, &Domain::test, &Domain::set_aside}) {
      for (const int32_t row : domain.*side) {
        if (data.labels[row] >= std::ssize(task_of_class)) continue;
        Domain& task = tasks[task_of_class[data.labels[row]]];
        (task.*side).push_back(row);
        task.is_held_back |= domain.is_held_back;
        if (task.drawn_from.empty() || task.drawn_from.back() != domain.name) task.drawn_from.push_back(domain.name);
      }
    }
  }
  std::erase_if(tasks, [](const Domain& task) { return task.drawn_from.empty(); });
  data.domains = std::move(tasks);
}

std::string describe_task(const Domain& domain, const std::vector<std::string>& classes) {
  const auto [first, end] = domain.classes;
  if (domain.classes.empty()) return domain.name;
  if (domain.classes.size() == 1) return fmt::format("{} ({})", domain.name, classes[first]);
  return fmt::format("{} ({} {} {})", domain.name, classes[first], end - first == 2 ? "and" : "to", classes[end - 1]);
}

}  // namespace holdfast
