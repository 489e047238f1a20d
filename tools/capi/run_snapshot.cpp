#include "tools/capi/run_snapshot.h"

#include "kernels/backend/host/files.h"
#include "kernels/base/error.h"
#include "methods/trainer/storage/model_file.h"
#include "methods/trainer/storage/run_folder.h"

namespace holdfast::capi {

namespace fs = std::filesystem;

RunSnapshot RunSnapshot::read(const fs::path& folder, Ancestors& ancestors) {
  RunSnapshot image{Checkpoint::read(folder)};
  ancestors.insert(image.checkpoint.state.metadata.at(kChecksumKey));
  if (fs::exists(folder / kModelFileName)) {
    image.model = std::make_shared<TensorFile>(read_model(folder));
  }
  if (fs::exists(folder / kStepsFileName)) {
    image.steps = read_file(folder / kStepsFileName).substr(0, image.checkpoint.log_bytes[kStepsFileName]);
  }
  return image;
}

void RunSnapshot::write(const fs::path& folder, Ancestors& ancestors) && {
  const auto require_ours = [&] {
    if (!RunFolder::holds_run(folder) || ancestors.contains(checksum_in(folder))) return;
    fail(ErrorKind::usage, "{} holds a run that this learner neither loaded nor saved; choose another folder",
         folder.string());
  };
  require_ours();  // before the lock leaves a file there, and again under it
  RunFolder files(folder, RunFolder::Use::resume);
  require_ours();
  const bool is_new = !RunFolder::holds_run(folder);

  // The rows that are there already stay untouched, so that the checkpoint that is there stays usable.
  const std::string logged = read_file(folder / kStepsFileName);
  const size_t kept = std::mismatch(logged.begin(), logged.end(), steps.begin(), steps.end()).first - logged.begin();
  checkpoint.log_bytes[kStepsFileName] = kept;
  try {
    files.go_on_from(checkpoint);
    files.log(kStepsFileName).append(std::string_view(steps).substr(kept));
    const Results& results = checkpoint.history.results;
    if (results.tasks_learnt() > 0) files.replace_at_next_save(kResultsFileName, results.to_json());
    files.save(std::move(checkpoint), model ? std::optional(*model) : std::nullopt);
    files.finish_saving();
  } catch (...) {
    if (is_new) files.clear();  // so that it can be tried again
    throw;
  }
  ancestors.insert(checksum_in(folder));
}

}  // namespace holdfast::capi
