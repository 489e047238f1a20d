// A checkpoint of format 1 lists no images. It has a digest of each side of a domain, and the seed that drew the
// holdout, so the list can be made again from images that are as they were.
#pragma once

#include "engine/io/tensor_file.h"
#include "methods/trainer/history.h"

namespace holdfast {

// Lists the replay memory's images, by which a domain is known even if its folder has changed and been renamed.
void list_memory(History& history, const TensorFile& state);

// Lists what it can of each domain that has only digests, looking where the domain was, and then in `places`. Of
// `common` it takes the threads and the cache.
void list_images(History& history, const Loader& load, const DataRequest& common, std::span<const DataRequest> places);

}  // namespace holdfast
