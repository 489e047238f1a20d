// RUN/previous/: the run as it was before the latest `learn`.
//
// The run is first copied to RUN/previous.CHECKSUM.partial/, which takes the place of previous/ only once the run has
// a newer checkpoint. So whenever the process dies, either nothing has changed, or the run can be resumed; and
// previous/ is always one whole run. Both functions are for the folder's sole writer.
#pragma once

#include <filesystem>

namespace holdfast {

constexpr const char* kPreviousFolderName = "previous";

void begin_replacing_previous(const std::filesystem::path& run);
// Completes a replacement or takes it back, whichever the checkpoint calls for. Does nothing if none was begun.
void end_replacing_previous(const std::filesystem::path& run);

}  // namespace holdfast
