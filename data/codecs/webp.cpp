// WebP, through libwebp.
#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>

#include "data/codecs/codecs.h"

namespace holdfast {
namespace {

using Container = std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)>;

Container open(std::string_view bytes) {
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  Container container(WebPDemux(&data), WebPDemuxDelete);
  if (!container) fail_damaged();
  return container;
}

std::string_view chunk(const Container& container, const char* name) {
  WebPChunkIterator found;
  if (WebPDemuxGetChunk(container.get(), name, 1, &found) == 0) return {};
  const std::string_view data(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  return data;
}

ImageHeader read_header(std::string_view bytes) {
  const Container container = open(bytes);
  return {checked_size(WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_WIDTH),
                       WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_HEIGHT)),
          orientation_in(chunk(container, "EXIF"), chunk(container, "XMP "))};
}

Image decode(std::string_view bytes, const ImageHeader& header, int /*bit_depth*/) {
  const ImageSize size = header.size;
  const Container container = open(bytes);
  WebPIterator frame;
  if (WebPDemuxGetFrame(container.get(), 1, &frame) == 0) fail_damaged();
  const std::unique_ptr<WebPIterator, decltype(&WebPDemuxReleaseIterator)> release(&frame, WebPDemuxReleaseIterator);

  // An animation's first frame may cover only part of the canvas; libwebp has checked that it lies inside.
  Image image = Image::allocate(size);
  image.has_alpha = true;
  uint8_t* const end = image.row(size.height);
  std::fill(image.row(0), end, 0);
  uint8_t* const corner = image.row(frame.y_offset) + 4 * frame.x_offset;
  if (WebPDecodeRGBAInto(frame.fragment.bytes, frame.fragment.size, corner, end - corner, 4 * size.width) == nullptr) {
    fail_damaged();
  }
  return image;
}

}  // namespace

const Codec kWebpCodec{read_header, decode};

}  // namespace holdfast
