// The main job, from start to end, on images in files. Run also resumes, and learns more.
#pragma once

#include "methods/trainer/run.h"

namespace holdfast {

inline Results train(const Settings& settings, const TrainObserver& observer = {}) {
  const auto run = Run::start(settings, {load_dataset, observer});
  run->complete();
  return run->results();
}

}  // namespace holdfast
