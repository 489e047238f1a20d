#pragma once

namespace holdfast {

// A GPU's streams. Outside a step, everything runs on the main one.
enum Stream {
  kMainStream,
  kBranchStream,      // for an op that need not wait for the one before it
  kBackgroundStream,  // of lower priority, for ops that nothing waits for until the step's end
  kStreamCount
};

}  // namespace holdfast
