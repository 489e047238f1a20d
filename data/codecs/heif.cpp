// HEIC and AVIF, through libheif. It turns and crops the image as the container says, and that overrides any EXIF.
#include <libheif/heif.h>

#include <algorithm>

#include "data/codecs/codecs.h"
#include "data/shared_library.h"

namespace holdfast {
namespace {

void check(heif_error error) {
  if (error.code != heif_error_Ok) fail(ErrorKind::data, "{}", error.message);
}

void* libheif() {
  static void* const library = [] {
    void* loaded = load_library(HOLDFAST_LIBHEIF, "libheif-dev");
    // It loads the decoders. Versions before 1.13 have them built in.
    if (const auto init = reinterpret_cast<heif_error (*)(void*)>(dlsym(loaded, "heif_init"))) check(init(nullptr));
    return loaded;
  }();
  return library;
}

#define HF_HEIF(function) HF_FUNCTION_IN(libheif(), heif_##function)

// The primary image.
class HeifReader {
 public:
  explicit HeifReader(std::string_view bytes) : context_(HF_HEIF(context_alloc)(), HF_HEIF(context_free)) {
    check(HF_HEIF(context_read_from_memory_without_copy)(context_.get(), bytes.data(), bytes.size(), nullptr));
    heif_image_handle* handle = nullptr;
    check(HF_HEIF(context_get_primary_image_handle)(context_.get(), &handle));
    handle_.reset(handle, HF_HEIF(image_handle_release));
  }

  ImageSize size() const {
    return checked_size(HF_HEIF(image_handle_get_width)(handle_.get()),
                        HF_HEIF(image_handle_get_height)(handle_.get()));
  }

  Image decode() const {
    const std::shared_ptr<heif_decoding_options> options(HF_HEIF(decoding_options_alloc)(),
                                                         HF_HEIF(decoding_options_free));
    options->convert_hdr_to_8bit = 1;
    heif_image* decoded = nullptr;
    check(HF_HEIF(decode_image)(handle_.get(), &decoded, heif_colorspace_RGB, heif_chroma_interleaved_RGBA,
                                options.get()));
    const std::shared_ptr<heif_image> owner(decoded, HF_HEIF(image_release));

    Image image = Image::allocate(checked_size(HF_HEIF(image_get_width)(decoded, heif_channel_interleaved),
                                               HF_HEIF(image_get_height)(decoded, heif_channel_interleaved)));
    int stride = 0;
    const uint8_t* rows = HF_HEIF(image_get_plane_readonly)(decoded, heif_channel_interleaved, &stride);
    if (rows == nullptr) fail_damaged();
    for (int64_t y = 0; y < image.size.height; ++y) std::copy_n(rows + y * stride, 4 * image.size.width, image.row(y));
    image.has_alpha = HF_HEIF(image_handle_has_alpha_channel)(handle_.get()) != 0;
    image.is_premultiplied = HF_HEIF(image_handle_is_premultiplied_alpha)(handle_.get()) != 0;
    return image;
  }

 private:
  std::shared_ptr<heif_context> context_;
  std::shared_ptr<heif_image_handle> handle_;
};

ImageHeader read_header(std::string_view bytes) { return {HeifReader(bytes).size()}; }

Image decode(std::string_view bytes, const ImageHeader& /*header*/, int /*bit_depth*/) {
  return HeifReader(bytes).decode();
}

}  // namespace

const Codec kHeifCodec{read_header, decode};

}  // namespace holdfast
