// The data of the presets' benchmarks.
#pragma once

#include "data/readers/layouts.h"

namespace holdfast {

std::vector<std::string> benchmark_names();

// Where to get what `holdfast get` cannot fetch of the benchmark `name`; empty if there is no such part.
std::string_view manual_downloads(std::string_view name);

// Reads request.benchmark, and completes the request with the folders and domains that it found.
Listing list_benchmark(DataRequest& request, Findings& findings);

// The publishers' layouts. These return nothing if the folder is not of their kind.
std::optional<Listing> list_cifar(const LayoutContext& context);
std::optional<Listing> list_digits(const LayoutContext& context);
std::optional<Listing> list_pacs(const LayoutContext& context);
std::optional<Listing> list_stl10(const LayoutContext& context);

}  // namespace holdfast
