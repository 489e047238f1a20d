// Class-incremental learning, in which a task has some of the classes, with their images from every domain.
#pragma once

#include "data/dataset.h"

namespace holdfast {

// Replaces the domains by tasks, named task1, task2, ...: one for each of the `earlier` ranges of classes that has
// images here, and then `count` more. Those share, in order, the later classes that have training images; where they
// cannot be equal, the first get one more. A class without such images goes with the next that has some, if any does.
void split_into_tasks(Dataset& data, std::vector<Range> earlier, int count);

// "task2 (cat to dog)", or an ordinary domain's name.
std::string describe_task(const Domain& domain, const std::vector<std::string>& classes);

}  // namespace holdfast
