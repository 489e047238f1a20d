// What the levels of a tree of folders mean, by their names and their shape.
#pragma once

#include "data/readers/folder_tree.h"
#include "data/readers/layouts.h"
#include "data/readers/splits.h"

namespace holdfast {

// The split of each folder inside `folder`; see splits_among(). Empty if these are not a level of splits.
std::vector<std::optional<SplitName>> splits_in(const Folder& folder, bool are_splits = false);

// Takes out the levels that tell nothing apart, such as the images/ of amazon/images/bike/.
void pass_over_idle_levels(Folder& root, const LayoutContext& context);

// The meaning of each level, outermost first, such as "domain/split/class". Throws if there could be two.
std::string recognise_layout(const Folder& root, const DataRequest& request);

// A name that the folders inside two of those in `parent` share; empty if there is none.
std::string shared_inner_name(const Folder& parent);

}  // namespace holdfast
