// What --analyze and --tensorboard add to a run.
#pragma once

#include "methods/training/course.h"
#include "methods/training/run_folder.h"

namespace holdfast {

void add_watchers(Course& course, RunFolder& folder);

}  // namespace holdfast
