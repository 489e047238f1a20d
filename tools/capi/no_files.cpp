// Takes the place of the decoders and the layouts in a minimal build.
#include "data/codecs/image.h"
#include "data/loader/load.h"
#include "kernels/base/error.h"

namespace holdfast {

constexpr const char* kReason = "this is the minimal library, which takes pixels and no image files";

Image decode_image(std::string_view /*bytes*/, int /*bit_depth*/) { throw Error(ErrorKind::usage, kReason); }

Dataset load_dataset(const DataRequest& /*request*/, const LoadObserver& /*observer*/) {
  throw Error(ErrorKind::usage, kReason);
}

}  // namespace holdfast
