#include <utility>

#include "data/codecs/bit_depth.h"
#include "data/codecs/image.h"
#include "data/datasets/benchmarks.h"
#include "data/loader/inspect.h"
#include "data/loader/summary.h"
#include "data/scenario/tasks.h"
#include "engine/core/runtime.h"
#include "kernels/backend/host/files.h"
#include "kernels/base/error.h"
#include "methods/trainer/data_options.h"
#include "methods/trainer/storage/checkpoint.h"
#include "methods/trainer/storage/format_1.h"
#include "methods/trainer/storage/json.h"
#include "methods/trainer/storage/model_file.h"
#include "tools/cli/command.h"
#include "tools/cli/console.h"
#include "tools/report/stored_results.h"

namespace holdfast::cli {
namespace {

namespace fs = std::filesystem;

struct CheckOptions {
  DataRequest request{.threads = RuntimeOptions::default_threads()};
  std::string run;
  int64_t seed = 0;
  OptionList list;

  CheckOptions() {
    list.add("preset", request.benchmark, "read the files as those of " + some_of(benchmark_names()))
        .by_default("none");
    declare_data_options(list, request);
    list.add("run", run, "a run folder, whose classes and images the data is matched to, as learn would")
        .by_default("none");
    list.add("seed", seed, "as for train; it has no effect on the data").at_least(0);
    list.add("threads", request.threads, "threads that decode").at_least(1).at_most(1024).by_default("all cores");
  }
};

// One object, with a sample on each line; it is never whole in memory.
void print_json(const Inspection& found, std::span<const Domain> tasks) {
  const Dataset& data = found.dataset;
  fmt::print(R"({{"domains":{},"classes":{},"errors":{},)", to_text(found.listing.domains.names()),
             to_text(data.classes), to_text(found.errors));
  std::vector<Range> classes;
  for (const Domain& task : tasks) classes.push_back(task.classes);
  if (!tasks.empty()) fmt::print(R"("task_classes":{},)", to_text(labels_in(classes)));
  fmt::print(R"("samples":[)");
  const char* separator = "";
  for (int64_t row = 0; row < data.rows(); ++row) {
    const Sample& sample = found.listing.samples[row];
    if (found.damaged[row] || sample.split == Split::none) continue;
    const Json entry = {{"path", sample.path()},
                        {"domain", data.domains[sample.domain].name},
                        {"split", split_name(sample.split)},
                        {"class", data.classes[sample.label]},
                        {"label", sample.label},
                        {"mean", mean_colour(data, row)}};
    fmt::print("{}\n{}", std::exchange(separator, ","), to_text(entry));
  }
  fmt::print("]}}\n");
}

void print_table(const Inspection& found, std::span<const Domain> tasks) {
  const Dataset& data = found.dataset;
  fmt::print("{}: {}, {}, loaded at {}\n", found.listing.layout, counted(data.domains.size(), "domain"),
             counted(data.classes.size(), "class"), to_string(data.size));
  for (const std::string& line : count_table(data)) fmt::print("{}\n", printable(line));
  for (const Domain& task : tasks) {
    fmt::print("{}: {} training and {} test images\n", printable(describe_task(task, data.classes)), task.train.size(),
               task.test.size());
  }
}

// Those that would be learnt; none without --tasks.
std::vector<Domain> new_tasks(Dataset data, const std::vector<Range>& earlier, int count) {
  split_into_tasks(data, earlier, count);
  return {data.domains.end() - count, data.domains.end()};
}

int run_check(const std::vector<std::string>& positionals, Settings settings) {
  const bool as_json = take_switch(settings, "json");
  CheckOptions options;
  options.list.apply(settings);
  if (!positionals.empty()) options.request.source = positionals[0];
  if (positionals.empty() && options.request.benchmark.empty()) fail(ErrorKind::usage, "PATH or --preset is required");

  Console console;
  Sides sides;
  std::vector<Range> earlier_tasks;
  if (!options.run.empty()) {
    options.request.classes = report::read_results(options.run).classes;
    if (auto history = history_of_model(options.run, console.load_observer().notice)) {
      list_images(*history, load_dataset, options.request, {&options.request, 1});
      sides = history->sides();
      options.request.sides = &sides;
      options.request.extends_run = true;
      earlier_tasks = history->results.task_classes;
      if (!earlier_tasks.empty()) options.list.suggest("tasks", "1");
      history->results.require_same_scenario(options.request.tasks);
      Settings of_run = with_bit_depth(history->results.settings());
      for (const char* name : {"image-size", "bit-depth", "test-fraction", "validation", "hold-back"}) {
        if (!options.list.given(name)) options.list.set(name, of_run[name]);
      }
    }
  }
  const Inspection found = inspect_dataset(options.request, console.load_observer());
  for (const std::string& error : found.errors) console.line("error: " + error);
  const std::vector<Domain> tasks = new_tasks(found.dataset, earlier_tasks, options.request.tasks);
  console.line(found.errors.empty() ? "no errors" : counted(found.errors.size(), "error"));
  as_json ? print_json(found, tasks) : print_table(found, tasks);
  return found.errors.empty() ? 0 : 1;
}

struct ViewOptions {
  std::optional<ImageSize> size;
  std::optional<int> bit_depth;
  std::string run;
  OptionList list;

  ViewOptions() {
    declare_image_size(list, size).by_default("the run's, or else its own");
    declare_bit_depth(list, bit_depth).by_default("the run's, or else 16");
    list.add("run", run, "a run folder or its model, whose network is to get the image").by_default("none");
  }
};

int run_view(const std::vector<std::string>& positionals, const Settings& settings) {
  ViewOptions options;
  options.list.apply(settings);
  // `data view *.jpg` must not cost an image.
  const fs::path file = positionals[0], out = positionals[1];
  if (std::error_code absent; lowercase(out.extension().native()) != ".ppm" || fs::equivalent(file, out, absent)) {
    fail(ErrorKind::usage, "the output {} must be another file than the image, and end in .ppm", out.string());
  }

  if (!options.run.empty()) {
    const ModelInfo info = ModelInfo::of(read_model(options.run));
    options.size = options.size.value_or(info.size);
    options.bit_depth = options.bit_depth.value_or(info.bit_depth);
  }
  const int bit_depth = options.bit_depth.value_or(kFullBitDepth);
  Image image = ImageFile(file).decode(bit_depth);
  BitDepths depths;
  depths.add(image.brightest, [&] { return file.string(); });
  if (const std::string misfit = depths.misfit(bit_depth); !misfit.empty()) Console().load_observer().notice(misfit);

  const ImageSize size = options.size.value_or(oriented(image.size, image.orientation));
  std::string pixels(size.bytes(), '\0');
  write_resized(std::move(image), size, reinterpret_cast<std::byte*>(pixels.data()));
  replace_file(out, {fmt::format("P6\n{} {}\n255\n", size.width, size.height), pixels});
  return 0;
}

}  // namespace

Command data_check_command() {
  std::vector<Flag> flags = flags_of(CheckOptions().list);
  flags.push_back(kJsonFlag);
  return {.name = "data check",
          .summary = "Show what train would load, and all that is wrong with it",
          .examples =
              "Examples:\n"
              "  holdfast data check cameras/\n"
              "  holdfast data check lists/ --image-root DomainNet/\n"
              "  holdfast data check PACS/ --preset pictures\n"
              "  holdfast data check new-camera/ --run runs/a --json",
          .positionals = {{.name = "PATH", .help = "the data set, as for train's --data", .optional = true}},
          .flags = flags,
          .run = run_check};
}

Command data_view_command() {
  return {.name = "data view",
          .summary = "Write an image as the network gets it, before normalisation",
          .examples =
              "Examples:\n"
              "  holdfast data view photo.jpg seen.ppm --image-size 64\n"
              "  holdfast data view scan.tif seen.ppm --run runs/a",
          .positionals = {{"IMAGE", "the image"}, {"OUT", "the .ppm file to write"}},
          .flags = flags_of(ViewOptions().list),
          .run = run_view};
}

}  // namespace holdfast::cli
