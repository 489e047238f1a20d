#include "methods/training/analysis/watchers.h"

#include "kernels/common/error.h"

namespace holdfast {

void add_watchers(Course& course, RunFolder& /*folder*/) {
  if (course.options().analyze || course.options().tensorboard) fail(ErrorKind::usage, "that is not built yet");
}

}  // namespace holdfast
