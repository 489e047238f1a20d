# Batches on a device.
holdfast_library(batches SOURCES loader/image_pipeline.cpp loader/image_store.cpp loader/shape_filter.cpp
                 USES holdfast_data holdfast_engine)

# The host side of data sets. Debian packages: libstb-dev, libdeflate-dev, libexif-dev, libutf8proc-dev, libxxhash-dev,
# zlib1g-dev; optional: libjpeg-dev, libwebp-dev, libtiff-dev, libmatio-dev.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
set(without_files scenario/digest.cpp datasets/downloads.cpp scenario/holdout.cpp scenario/tasks.cpp
                  codecs/pixels.cpp codecs/resize.cpp)
if(HOLDFAST_MINIMAL)
  holdfast_library(data SOURCES ${without_files} USES holdfast_host)
  target_include_directories(holdfast_data SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
  return()
endif()

# Libraries are linked by path, since a package's targets cannot be seen from where libholdfast is put together.
find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
find_library(DEFLATE_LIBRARY deflate REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_package(ZLIB REQUIRED)

holdfast_library(data
  SOURCES ${without_files}
          codecs/exif.cpp codecs/image.cpp codecs/inflate.cpp codecs/png.cpp codecs/pnm.cpp codecs/stb.cpp
          datasets/benchmarks.cpp datasets/cifar.cpp datasets/demo.cpp datasets/digits.cpp datasets/effects.cpp
          datasets/idx.cpp datasets/mat.cpp datasets/pacs.cpp datasets/records.cpp datasets/search.cpp datasets/stl10.cpp
          loader/cache.cpp loader/decode.cpp loader/lease.cpp loader/load.cpp loader/summary.cpp
          readers/arrays.cpp readers/csv.cpp readers/files.cpp readers/folder_tree.cpp readers/folders.cpp
          readers/layouts.cpp readers/listed.cpp readers/listing.cpp readers/lists.cpp readers/manifest.cpp
          readers/names.cpp readers/npy.cpp readers/text.cpp
          scenario/arrange.cpp scenario/checks.cpp
  USES holdfast_host
  PRIVATE ${DEFLATE_LIBRARY} ${EXIF_LIBRARY} ${UTF8PROC_LIBRARY} ${ZLIB_LIBRARIES} ${CMAKE_DL_LIBS})
target_include_directories(holdfast_data SYSTEM PRIVATE ${STB_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR} ${ZLIB_INCLUDE_DIRS})

find_package(JPEG QUIET)
if(JPEG_FOUND)
  include(CheckCXXSymbolExists)
  set(CMAKE_REQUIRED_INCLUDES ${JPEG_INCLUDE_DIRS})
  check_cxx_symbol_exists(JCS_ALPHA_EXTENSIONS "cstdio;jpeglib.h" JPEG_IS_TURBO)
  set(jpeg_name $<IF:$<BOOL:${JPEG_IS_TURBO}>,libjpeg-turbo,libjpeg>)
  target_sources(holdfast_data PRIVATE codecs/jpeg.cpp)
  target_include_directories(holdfast_data SYSTEM PRIVATE ${JPEG_INCLUDE_DIRS})
  target_link_libraries(holdfast_data PRIVATE ${JPEG_LIBRARIES})
  set_property(SOURCE codecs/image.cpp APPEND PROPERTY COMPILE_DEFINITIONS HOLDFAST_LIBJPEG="${jpeg_name}")
else()
  message(WARNING "libjpeg was not found, so this build will refuse JPEG files; install libjpeg-dev")
endif()

find_path(WEBP_INCLUDE_DIR webp/demux.h)
find_library(WEBP_LIBRARY webp)
find_library(WEBP_DEMUX_LIBRARY webpdemux)
if(WEBP_INCLUDE_DIR AND WEBP_LIBRARY AND WEBP_DEMUX_LIBRARY)
  target_sources(holdfast_data PRIVATE codecs/webp.cpp)
  target_include_directories(holdfast_data SYSTEM PRIVATE ${WEBP_INCLUDE_DIR})
  target_link_libraries(holdfast_data PRIVATE ${WEBP_DEMUX_LIBRARY} ${WEBP_LIBRARY})
  set_property(SOURCE codecs/image.cpp APPEND PROPERTY COMPILE_DEFINITIONS HOLDFAST_WEBP)
endif()

find_package(TIFF 4.5 QUIET)  # the first version whose error handlers are not global
if(TIFF_FOUND)
  target_sources(holdfast_data PRIVATE codecs/tiff.cpp)
  target_include_directories(holdfast_data SYSTEM PRIVATE ${TIFF_INCLUDE_DIRS})
  target_link_libraries(holdfast_data PRIVATE ${TIFF_LIBRARIES})
  set_property(SOURCE codecs/image.cpp APPEND PROPERTY COMPILE_DEFINITIONS HOLDFAST_TIFF)
endif()

find_path(MATIO_INCLUDE_DIR matio.h)
find_library(MATIO_LIBRARY matio)
if(MATIO_INCLUDE_DIR AND MATIO_LIBRARY)  # not linked, but loaded by its versioned name when a .mat file is met
  file(REAL_PATH ${MATIO_LIBRARY} matio_file)
  string(REGEX MATCH "libmatio\\.so\\.[0-9]+" matio_name ${matio_file})
  target_include_directories(holdfast_data SYSTEM PRIVATE ${MATIO_INCLUDE_DIR})
  set_property(SOURCE datasets/mat.cpp APPEND PROPERTY COMPILE_DEFINITIONS HOLDFAST_MATIO="${matio_name}")
endif()
