#include "tools/sweep/job.h"

#include <numeric>

#include "data/readers/files.h"
#include "data/scenario/digest.h"
#include "kernels/base/format.h"
#include "methods/trainer/data_options.h"
#include "methods/trainer/storage/model_file.h"
#include "methods/trainer/train_options.h"
#include "tools/get/fetch.h"

namespace holdfast::sweep {
namespace {

// Raise it when the same options would give other results than rounding explains, as when a default changes. Only that,
// and not a rebuild, makes finished sweeps start anew.
constexpr int kRevision = 2;

uint64_t digest_of_file(const std::filesystem::path& file) { return digest_of(MappedFile(file).bytes()); }

uint64_t digest_of_splits(const Dataset& data) {
  uint64_t digest = digest_of(to_string(data.size));
  for (const std::string& name : data.classes) digest = digest_of(name, digest);
  for (const Domain& domain : data.domains) {
    digest = digest_of(domain.name, digest + (domain.is_held_back ? 1 : 0));
    for (const std::vector<int32_t>* rows : {&domain.train, &domain.test}) {
      digest = digest_of({reinterpret_cast<const char*>(rows->data()), rows->size() * sizeof(int32_t)}, digest);
    }
  }
  return digest;
}

// As a Trainer will, but with all cores.
Dataset load_data_of(const Settings& settings, const LoadObserver& observer) {
  RunOptions run(settings);
  run.learner.read_initial_weights(get::weights_fetcher(observer.notice));
  return load_dataset(run.train.request_for(run.learner), observer);
}

}  // namespace

Settings deciding_options(Settings settings) {
  return options_where(std::move(settings),
                       [](const OptionScope& scope) { return !scope.is_path && scope.affects != Affects::speed; });
}

uint64_t digest_of_images(const Dataset& data) {
  std::vector<int32_t> rows(data.rows());
  std::iota(rows.begin(), rows.end(), 0);
  return digest_of(data, rows);
}

uint64_t digest_of_weights(const Settings& settings) {
  RunOptions run(settings);
  run.learner.read_initial_weights();
  return run.learner.init == "random" ? 0 : digest_of_file(model_file_in(run.learner.init));
}

JobMaker::JobMaker(std::filesystem::path out, LoadObserver observer)
    : out_(std::move(out)), observer_(std::move(observer)) {
  OptionList list;
  DataRequest request;
  declare_data_options(list, request);
  for (const Option& option : list.options()) data_options_.push_back(option.name);
}

const JobMaker::Inputs& JobMaker::inputs_of(const Settings& settings) {
  Settings relevant = options_where(settings, &OptionScope::chooses_inputs);
  for (const std::string& name : data_options_) {
    if (const auto found = settings.find(name); found != settings.end()) relevant.insert(*found);
  }
  const auto [entry, is_new] = inputs_.try_emplace(relevant);
  Inputs& inputs = entry->second;
  try {
    if (is_new) {
      const Dataset data = load_data_of(relevant, observer_);
      inputs = {digest_of_images(data), digest_of_splits(data), digest_of_weights(relevant)};
    }
  } catch (const Error&) {
    inputs.error = std::current_exception();
  }
  if (inputs.error) std::rethrow_exception(inputs.error);
  return inputs;
}

Job JobMaker::make(Settings settings, int64_t seed) {
  const Inputs& inputs = inputs_of(settings);
  settings["seed"] = std::to_string(seed);
  Settings deciding = deciding_options(settings);
  if (deciding["device"].starts_with("cuda")) deciding["device"] = "cuda";

  uint64_t digest = digest_of(fmt::format("{} {} {} {}", kRevision, inputs.images, inputs.splits, inputs.weights));
  for (const auto& [name, text] : deciding) digest = digest_of(text, digest_of(name, digest));
  std::filesystem::path folder = out_ / fmt::format("{}-seed{}-{:016x}", settings.at("method"), seed, digest);
  return {std::move(settings), std::move(folder), inputs.images, inputs.weights};
}

}  // namespace holdfast::sweep
