#include "methods/trainer/storage/checkpoint.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "data/scenario/digest.h"
#include "kernels/base/error.h"
#include "methods/core/state.h"
#include "methods/trainer/storage/format_1.h"
#include "methods/trainer/storage/json.h"
#include "methods/trainer/storage/model_file.h"

namespace holdfast {
namespace {

constexpr const char *kFormatKey = "holdfast_checkpoint", *kFormat = "2";
constexpr const char* kRecordName = "record";  // a tensor, since a header's size is limited

// One list of fields serves both directions.
class Fields {
 public:
  Fields(Json& json, bool reading) : json_(json), reading_(reading) {}

  template <class Value>
  Fields& operator()(const char* key, Value& value) {
    exchange(reading_ ? json_.at(key) : json_[key], value);
    return *this;
  }
  // One that a record has only where it is not empty or zero.
  template <class Value>
  Fields& optional(const char* key, Value& value) {
    return (reading_ ? json_.contains(key) : value != Value()) ? (*this)(key, value) : *this;
  }

 private:
  template <class Value>
  void exchange(Json& json, Value& value) const {
    if constexpr (requires { list(*this, value); }) {
      list(Fields(json, reading_), value);
    } else if (reading_) {
      json.get_to(value);
    } else {
      json = value;
    }
  }
  template <class Item>
  void exchange(Json& json, std::vector<Item>& items) const {
    if (reading_) {
      items.resize(json.size());
    } else {
      json = Json::array_t(items.size());
    }
    for (size_t i = 0; i < items.size(); ++i) exchange(json.at(i), items[i]);
  }
  template <class Value>
  void exchange(Json& json, std::optional<Value>& value) const {
    if (reading_ && !json.is_null()) value.emplace();
    if (value) exchange(json, *value);
  }
  void exchange(Json& json, double& value) const {
    if (reading_) value = json.is_null() ? NAN : json.get<double>();
    json = value;
  }
  void exchange(Json& json, Option::Value& value) const {
    if (!reading_) return std::visit([&](const auto& held) { json = held; }, value);
    if (json.is_string()) value = json.get<std::string>();
    if (json.is_number_integer()) value = json.get<int64_t>();
    if (json.is_number_float()) value = json.get<double>();
  }

  static void list(Fields fields, std::pair<std::string, Option::Value>& option) {
    fields("name", option.first)("value", option.second);
  }
  static void list(Fields fields, Score& score) {
    fields("pictures", score.images)("right", score.right).optional("right_in_task", score.right_in_task);
  }
  static void list(Fields fields, Range& range) { fields("begin", range.begin)("end", range.end); }
  static void list(Fields fields, Results& results) {
    fields("method", results.method)("options", results.options);
    std::vector<int> first_tasks = results.first_tasks();  // the format has them, though they follow from the tasks
    fields("domains", results.domains)("classes", results.classes)("lesson_of_domain", first_tasks);
    fields("lessons", results.tasks)("unscored", results.unscored);
    fields("accuracy", results.accuracy)("balanced_accuracy", results.balanced_accuracy)("latest", results.latest);
    fields.optional("task_classes", results.task_classes).optional("task_accuracy", results.task_accuracy);
    fields("parameters", results.parameters)("device", results.device)("seconds", results.seconds);
  }
  static void list(Fields fields, Source& source) {
    DataRequest& request = source.request;
    fields("name", source.name)("data", request.source)("preset", request.benchmark)("image_root", request.image_root);
    fields("layout", request.layout)("validation", request.validation)("is_scored", source.is_scored);
    fields.optional("domains", request.domains);
  }
  static void list(Fields fields, DomainDigests& digests) {
    list(fields, digests.source);
    DataRequest& request = digests.source.request;
    fields("train_digest", digests.train)("test_digest", digests.test);
    fields("seed", digests.seed)("test_fraction", request.test_fraction)("hold_back", request.hold_back);
  }
  static void list(Fields fields, Origin& origin) {
    fields("sources", origin.sources)("digests", origin.digests)("lists_all_training", origin.lists_all_training);
  }

  Json& json_;
  bool reading_;
};

void exchange_record(Fields fields, Checkpoint& checkpoint) {
  History& history = checkpoint.history;
  fields("results", history.results)("origins", history.origins)("first_latest_lesson", history.first_latest_task);
  fields("timed_choices", checkpoint.timed_choices)("log_bytes", checkpoint.log_bytes)("folder", checkpoint.folder);
}

// Its tasks follow from its domains, and its lists of images are made later.
void upgrade_from_format_1(Json& record) {
  Json& results = record.at("results");
  const std::vector<size_t> task_of = results.at("lesson_of_domain");
  Tasks tasks;
  for (int domain = 0; const size_t task : task_of) {
    if (task == tasks.size()) tasks.emplace_back();
    tasks.at(task).push_back(domain++);
  }
  results["lessons"] = tasks;
  // Only DARE and CLUE had a variant. The other methods ran as in their papers.
  Json& options = results.at("options");
  if (std::none_of(options.begin(), options.end(), [](const Json& option) { return option.at("name") == "variant"; })) {
    options.push_back({{"name", "variant"}, {"value", "paper"}});
  }
  results["unscored"] = std::vector<std::string>(task_of.size());
  record["first_latest_lesson"] = task_of.at(record.at("first_of_latest_data"));
  for (Json& origin : record.at("origins")) {
    origin["is_scored"] = true;
    origin = {{"sources", Json::array()}, {"digests", origin}, {"lists_all_training", false}};
  }
}

// All the lists of images lie end to end, in a tensor for each field.
class ImageTables {
 public:
  explicit ImageTables(History& history) : lists_{&history.inherited} {
    for (Origin& origin : history.origins) {
      for (Source& source : origin.sources) lists_.push_back(&source.images);
    }
  }

  void write_to(TensorFile& file) const {
    std::vector<int64_t> sizes;
    sizes.reserve(lists_.size());
    for (const auto* list : lists_) sizes.push_back(std::ssize(*list));
    State::saving_to(file).numbers(kSizesName, sizes);
    const int64_t count = std::reduce(sizes.begin(), sizes.end());
    for_each_field([&](const char* name, HostTensor tensor, auto field) {
      tensor.shape[0] = count;
      for (const auto* list : lists_) {
        for (const SeenImage& image : *list) tensor.bytes += as_text(&(image.*field), sizeof(image.*field));
      }
      file.tensors[name] = std::move(tensor);
    });
  }

  void read_from(const TensorFile& file) const {
    State state = State::loading_from(file);
    std::vector<int64_t> sizes;
    state.numbers(kSizesName, sizes, {0, INT32_MAX});
    state.require(sizes.size() == lists_.size(), kSizesName);
    for_each_field([&](const char* name, const HostTensor& /*form*/, auto field) {
      constexpr size_t kBytes = sizeof(SeenImage{}.*field);
      const std::string& bytes = file.at(name).bytes;
      state.require(bytes.size() == kBytes * std::reduce(sizes.begin(), sizes.end()), name);
      for (size_t i = 0, at = 0; i < lists_.size(); ++i) {
        lists_[i]->resize(sizes[i]);
        for (SeenImage& image : *lists_[i]) std::memcpy(&(image.*field), &bytes[at++ * kBytes], kBytes);
      }
    });
  }

 private:
  static constexpr const char* kSizesName = "pictures/list_sizes";

  template <class Action>
  static void for_each_field(Action action) {
    action("pictures/digests", {"U64", {0, 2}}, &SeenImage::id);
    action("pictures/labels", {"I32", {0}}, &SeenImage::label);
    action("pictures/sides", {"U8", {0}}, &SeenImage::side);
  }

  std::vector<std::vector<SeenImage>*> lists_;
};

bool has_consistent_classes(const Results& results) {
  if (!results.is_class_incremental()) return results.task_accuracy.empty();
  int64_t next = 0;
  for (const Range classes : results.task_classes) {
    if (classes.begin != next || classes.empty()) return false;
    next = classes.end;
  }
  const auto is_whole = [&](const std::vector<double>& row) { return row.size() == results.domains.size(); };
  return next <= std::ssize(results.classes) && results.task_classes.size() == results.domains.size() &&
         results.task_accuracy.size() == results.accuracy.size() &&
         std::all_of(results.task_accuracy.begin(), results.task_accuracy.end(), is_whole);
}

// A checksum shows accidents, but anyone can work one out, and these sizes become indices.
bool is_consistent(const History& history) {
  const Results& results = history.results;
  const size_t domains = results.domains.size();
  int next_domain = 0;
  bool fits = true;
  for (const std::vector<int>& task : results.tasks) {
    fits &= !task.empty();
    for (const int domain : task) {
      fits &= domain >= 0 && domain <= next_domain;
      if (domain == next_domain) ++next_domain;
    }
  }
  fits = fits && next_domain == std::ssize(results.domains) && history.origins.size() == domains &&
         results.latest.size() == domains && results.unscored.size() == domains &&
         results.balanced_accuracy.size() == results.accuracy.size() && history.first_latest_task >= 0 &&
         history.first_latest_task < results.task_count() && results.tasks_learnt() <= results.task_count() &&
         !results.classes.empty() && has_consistent_classes(results);
  for (size_t i = 0; fits && i < domains; ++i) {
    fits = results.latest[i].right.size() == results.latest[i].images.size();
  }
  for (const int domain : fits ? history.latest_domains() : std::vector<int>()) {
    fits &= history.origins[domain].digests || !history.origins[domain].sources.empty();
  }
  for (size_t i = 0; fits && i < results.accuracy.size(); ++i) {
    fits = results.accuracy[i].size() == domains && results.balanced_accuracy[i].size() == domains;
  }
  return fits;
}

}  // namespace

Checkpoint Checkpoint::read(const std::filesystem::path& folder) {
  if (std::error_code unreadable; !exists(folder / kCheckpointFileName, unreadable) && !unreadable) {
    if (!exists(folder / kModelFileName, unreadable)) {
      fail(ErrorKind::data,
           "{} is not a run folder: it has no {}; if train or learn was stopped that early, give it again",
           folder.string(), kCheckpointFileName);
    }
    fail(ErrorKind::data,
         "{} has a model but no {}, so it cannot go on; `train --init` starts a new run from its weights",
         folder.string(), kCheckpointFileName);
  }
  Checkpoint checkpoint{.state = TensorFile::read(folder / kCheckpointFileName)};
  TensorFile& file = checkpoint.state;
  if (!file.metadata.contains(kFormatKey)) fail(ErrorKind::data, "{} is damaged, or no checkpoint", file.origin);
  const std::string format = file.metadata.at(kFormatKey);
  if (format != kFormat && format != "1") {
    fail(ErrorKind::data, "{} is of format {}, and this holdfast reads formats up to {}; upgrade it", file.origin,
         format, kFormat);
  }
  if (file.metadata[kChecksumKey] != checksum_of(file)) {
    fail(ErrorKind::data, "{} is damaged: its checksum does not match; restore it from a copy", file.origin);
  }
  try {
    Json record = Json::parse(file.at(kRecordName).bytes);
    if (format == "1") upgrade_from_format_1(record);
    exchange_record(Fields(record, /*reading=*/true), checkpoint);
    if (is_consistent(checkpoint.history)) {
      format == "1" ? list_memory(checkpoint.history, file) : ImageTables(checkpoint.history).read_from(file);
      return checkpoint;
    }
  } catch (const Json::exception&) {  // every kind of fault gets the message below
  } catch (const std::out_of_range&) {
  }
  fail(ErrorKind::data, "{} is damaged: its record of the run makes no sense", file.origin);
}

void Checkpoint::write(const std::filesystem::path& to_folder) && {
  require_finite(state);
  folder = std::filesystem::absolute(to_folder).lexically_normal();
  Json record;
  exchange_record(Fields(record, /*reading=*/false), *this);
  const std::string text = to_text(record);
  state.tensors[kRecordName] = {"U8", {std::ssize(text)}, text};
  ImageTables(history).write_to(state);
  state.metadata = {{kFormatKey, kFormat}, {kChecksumKey, checksum_of(state)}};
  state.write(to_folder / kCheckpointFileName, Access::owner);
}

std::optional<History> history_of_model(const std::filesystem::path& model,
                                        const std::function<void(const std::string&)>& notice) {
  const std::filesystem::path file = std::filesystem::absolute(model_file_in(model));
  std::error_code absent;
  if (file.filename() != kModelFileName || !exists(file.parent_path() / kCheckpointFileName, absent))
    return std::nullopt;
  try {
    return Checkpoint::read(file.parent_path()).history;
  } catch (const Error& error) {
    notice(fmt::format("which images the model was trained on is not known: {}", error.what()));
    return std::nullopt;
  }
}

}  // namespace holdfast
