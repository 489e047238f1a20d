// The ways in which a data set can be laid out. Each reader turns one into a Listing.
#pragma once

#include <filesystem>
#include <optional>

#include "data/loader/load.h"
#include "data/readers/listing.h"

namespace holdfast {

// Recognises the layout of request.source, and reads it.
Listing list_source(const DataRequest& request, Findings& findings);

struct LayoutContext {
  const DataRequest& request;
  Findings& findings;
  std::filesystem::path folder;    // absolute: request.source, or the folder that holds it
  std::vector<std::string> names;  // in that folder
};

Listing list_demo();
Listing list_folders(const LayoutContext& context);

// These return nothing if the folder is not of their kind.
std::optional<Listing> list_arrays(const LayoutContext& context);
std::optional<Listing> list_lists(const LayoutContext& context);        // some are named like DOMAIN_train.txt
std::optional<Listing> list_other_lists(const LayoutContext& context);  // none is

// A list stands for its domain, with the lists of its other splits. Nothing if the file `name` is no list.
std::optional<Listing> list_with_its_splits(const LayoutContext& context, const std::string& name);

// What the name or the place of a list says of its images.
struct ListName {
  std::string domain;  // empty for a plain train.txt
  Split split;
};

}  // namespace holdfast
