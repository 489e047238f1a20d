// The ways in which a data set can be laid out. Each reader turns one into a Listing.
#pragma once

#include <filesystem>
#include <optional>

#include "data/listing.h"
#include "data/load.h"

namespace holdfast {

// Recognises the layout of request.source, and reads it.
Listing list_source(const DataRequest& request, Findings& findings);

struct LayoutContext {
  const DataRequest& request;
  Findings& findings;
  std::filesystem::path folder;  // absolute: request.source, or the folder that holds it
};

Listing list_demo();
Listing list_folders(const LayoutContext& context);

// These return nothing if the folder is not of their kind.
std::optional<Listing> list_cifar(const LayoutContext& context);

}  // namespace holdfast
