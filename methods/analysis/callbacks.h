// What --analyze and --tensorboard add to a run.
#pragma once

#include "methods/trainer/storage/run_folder.h"
#include "methods/trainer/trainer.h"

namespace holdfast {

void add_callbacks(Trainer& trainer, RunFolder& folder);

}  // namespace holdfast
