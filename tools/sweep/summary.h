// A sweep's tables: of its rows, and of its runs.
#pragma once

#include "tools/sweep/plan.h"
#include "tools/sweep/table.h"

namespace holdfast::sweep {

// `published` is read_published()'s.
Table table_of_rows(const Plan& plan, std::span<const Settings> published);
// With a column of times if there are any, by Entry::number.
Table table_of_runs(const Plan& plan, const std::map<size_t, std::string>& times = {});

// Both, into the sweep's folder.
void write_tables(const Plan& plan, std::span<const Settings> published);

// The run folders there that are not this sweep's.
size_t count_other_runs(const Plan& plan);

}  // namespace holdfast::sweep
