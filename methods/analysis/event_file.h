// A run's scalars, as TensorBoard reads them.
#pragma once

#include "methods/trainer/storage/run_folder.h"

namespace holdfast {

class EventFile {
 public:
  struct Scalar {
    std::string tag;
    double value;
  };

  explicit EventFile(RunFolder& folder);

  void write(int64_t step, std::span<const Scalar> scalars);

 private:
  RunLog& log_;
};

}  // namespace holdfast
