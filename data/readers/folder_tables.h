// Tables that label the images of the folder they lie in, as Hugging Face, Roboflow and Kaggle export them.
#pragma once

#include "data/readers/folder_tree.h"
#include "data/readers/listed.h"

namespace holdfast {

// Sets Folder::tables of the folders that tables label, and takes those files out of FolderScan::other_files.
void find_tables(FolderScan& scan, const LayoutContext& context);

// `list` is what the folders above say of its domain and split.
void read_tables(const Folder& folder, const ListName& list, ListedImages& images, const LayoutContext& context);

}  // namespace holdfast
