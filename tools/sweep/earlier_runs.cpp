#include "tools/sweep/earlier_runs.h"

#include <sys/stat.h>

#include <set>

#include "kernels/backend/host/threads.h"
#include "kernels/base/error.h"
#include "methods/trainer/storage/format_1.h"
#include "methods/trainer/storage/model_file.h"
#include "methods/trainer/trainer.h"
#include "tools/sweep/outcome.h"

namespace holdfast::sweep {
namespace {

namespace fs = std::filesystem;

Settings comparable(Settings options) {
  for (const char* name : {"out", "seed", "device", "precision"}) options.erase(name);
  return deciding_options(std::move(options));
}

// "auto" agrees with anything, and "cuda" with any card.
bool ran_as_asked(const Settings& stored, const Settings& given, const std::string& name) {
  const std::string asked = given.contains(name) ? given.at(name) : "auto";
  return asked == "auto" || stored.at(name).starts_with(asked.substr(0, asked.find(':')));
}

// Options that came later are as they were then, unless they are given.
bool had_options(const Settings& stored, const Settings& given, Settings resolved) {
  std::erase_if(resolved, [&](const auto& option) {
    const auto& [name, text] = option;
    return !stored.contains(name) && (name == "variant" ? text == "paper" : !given.contains(name));
  });
  return comparable(stored) == comparable(resolved) && ran_as_asked(stored, given, "device") &&
         ran_as_asked(stored, given, "precision");
}

// Format 1 has no digest of the weights, so their file must be the same one, untouched since the run began.
bool had_weights(const fs::path& folder, const std::string& then, const std::string& now) {
  if (then != now || now == "random") return then == now;
  struct stat weights {};
  struct stat lock {};
  return stat(model_file_in(now).c_str(), &weights) == 0 && stat((folder / kLockFileName).c_str(), &lock) == 0 &&
         std::tie(weights.st_ctim.tv_sec, weights.st_ctim.tv_nsec) <=
             std::tie(lock.st_mtim.tv_sec, lock.st_mtim.tv_nsec);
}

}  // namespace

EarlierRuns::EarlierRuns(const fs::path& out) {
  std::error_code absent;
  for (const fs::path& folder : std::set<fs::path>(fs::directory_iterator(out, absent), {})) {
    const Outcome outcome = Outcome::read(folder);
    if (!outcome.is_from_earlier_release && outcome.state != Outcome::State::diverged) continue;
    try {
      runs_.push_back({folder, Checkpoint::read(folder).history.results.settings()});
    } catch (const Error&) {  // nothing says what it ran on
    }
  }
}

const EarlierRuns::Resolved& EarlierRuns::resolve(Settings settings) {
  settings.erase("seed");
  settings["device"] = "cpu";
  if (const auto known = resolved_.find(settings); known != resolved_.end()) return known->second;

  RunOptions run(settings);
  Settings as_then = settings;
  if (OptionList& list = run.learner.options; list.has("variant") && list.at("variant").text() == "tuned") {
    as_then.emplace("variant", "paper");
  }
  Resolved resolved;
  const auto load = [&](const DataRequest& request, const LoadObserver& observer) {
    Dataset data = load_dataset(request, observer);
    resolved.request = {
        .source = request.source, .threads = usable_cores(), .image_root = request.image_root, .cache = request.cache};
    resolved.holds_back_at_random =
        request.hold_back == HoldBack::random && std::ranges::any_of(data.domains, &Domain::is_held_back);
    return data;
  };
  resolved.options = Trainer::start(as_then, {load})->results().settings();
  return resolved_.emplace(settings, std::move(resolved)).first->second;
}

bool EarlierRuns::had_images(const fs::path& folder, const DataRequest& request) {
  History history = Checkpoint::read(folder).history;
  std::string key = request.source + '\n' + request.image_root;
  for (Origin& origin : history.origins) {
    if (!origin.digests) return false;
    origin.digests->source.request.source = request.source;
    origin.digests->source.request.image_root = request.image_root;
    key += fmt::format(" {} {}", origin.digests->train, origin.digests->test);
  }
  const auto [found, is_new] = images_found_.try_emplace(key);
  if (is_new) {
    list_images(history, load_dataset, request, {});
    found->second =
        std::ranges::none_of(history.origins, [](const Origin& origin) { return origin.digests.has_value(); });
  }
  return found->second;
}

std::optional<fs::path> EarlierRuns::find(const Job& job, bool is_trial) {
  for (const auto& [folder, stored] : runs_) {
    if (stored.at("method") != job.settings.at("method") || stored.at("seed") != job.settings.at("seed")) continue;
    const Resolved& now = resolve(job.settings);
    // Each seed then held back its own images, so the trials saw the final seeds' test images.
    if (is_trial && now.holds_back_at_random) break;
    if (had_options(stored, job.settings, now.options) &&
        had_weights(folder, stored.at("init"), now.options.at("init")) && had_images(folder, now.request)) {
      return folder;
    }
  }
  return std::nullopt;
}

}  // namespace holdfast::sweep
