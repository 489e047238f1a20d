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
Listing list_manifest(const LayoutContext& context, const std::string& name, std::string_view text);

// These return nothing if the folder is not of their kind.
std::optional<Listing> list_arrays(const LayoutContext& context);
std::optional<Listing> list_lists(const LayoutContext& context);

struct ListName {
  std::string domain;  // empty for a plain train.txt
  Split split;
};

// DOMAIN_train.txt and the like.
std::optional<ListName> parse_list_name(std::string_view name);

}  // namespace holdfast
