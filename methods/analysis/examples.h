// A few test images of a domain, with the evaluated network's logits and attention for each.
#pragma once

#include "methods/trainer/learner.h"

namespace holdfast {

// Lines of examples.jsonl, for the first of `rows` in each of their first ten classes.
std::string describe_examples(Learner& learner, size_t domain, const ImageStore& images, std::span<const int32_t> rows);

}  // namespace holdfast
