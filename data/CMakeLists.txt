# Batches on a device.
holdfast_library(batches SOURCES loader/image_pipeline.cpp loader/image_store.cpp loader/shape_filter.cpp
                 USES holdfast_data holdfast_engine)

# The host side of data sets. tools/setup.sh names the Debian packages.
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
          codecs/bit_depth.cpp codecs/bmp.cpp codecs/image.cpp codecs/inflate.cpp codecs/orientation.cpp codecs/png.cpp
          codecs/pnm.cpp
          datasets/benchmarks.cpp datasets/cifar.cpp datasets/demo.cpp datasets/digits.cpp datasets/effects.cpp
          datasets/idx.cpp datasets/mat.cpp datasets/pacs.cpp datasets/records.cpp datasets/search.cpp datasets/stl10.cpp
          loader/cache.cpp loader/decode.cpp loader/lease.cpp loader/load.cpp loader/summary.cpp
          readers/arrays.cpp readers/columns.cpp readers/csv.cpp readers/files.cpp readers/folder_levels.cpp
          readers/folder_tables.cpp readers/folder_tree.cpp readers/folders.cpp readers/layouts.cpp readers/listed.cpp
          readers/listing.cpp readers/lists.cpp readers/manifest.cpp readers/names.cpp readers/npy.cpp
          readers/numbers.cpp readers/paths.cpp readers/splits.cpp readers/text.cpp
          scenario/arrange.cpp scenario/checks.cpp
  USES holdfast_host
  PRIVATE ${DEFLATE_LIBRARY} ${EXIF_LIBRARY} ${UTF8PROC_LIBRARY} ${ZLIB_LIBRARIES} ${CMAKE_DL_LIBS}
          nlohmann_json::nlohmann_json)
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

find_package(GIF 5.1 QUIET)
if(GIF_FOUND)
  target_sources(holdfast_data PRIVATE codecs/gif.cpp)
  target_include_directories(holdfast_data SYSTEM PRIVATE ${GIF_INCLUDE_DIRS})
  target_link_libraries(holdfast_data PRIVATE ${GIF_LIBRARIES})
  set_property(SOURCE codecs/image.cpp APPEND PROPERTY COMPILE_DEFINITIONS HOLDFAST_GIF)
else()
  message(WARNING "giflib was not found, so this build will refuse GIF files; install libgif-dev")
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

# A library that is not linked, but loaded when a file needs it. If it is found, the sources that follow get its
# versioned name as `definition`, and ${name}_FOUND is set.
function(holdfast_load_on_demand name library header definition)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY ${library})
  if(${name}_INCLUDE_DIR AND ${name}_LIBRARY)
    file(REAL_PATH ${${name}_LIBRARY} file)
    string(REGEX MATCH "lib${library}\\.so\\.[0-9]+" versioned ${file})
    target_include_directories(holdfast_data SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
    set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_DEFINITIONS ${definition}="${versioned}")
    set(${name}_FOUND TRUE PARENT_SCOPE)
  endif()
endfunction()

holdfast_load_on_demand(MATIO matio matio.h HOLDFAST_MATIO datasets/mat.cpp)
holdfast_load_on_demand(GD gd gd.h HOLDFAST_LIBGD codecs/bmp.cpp)
holdfast_load_on_demand(HEIF heif libheif/heif.h HOLDFAST_LIBHEIF codecs/heif.cpp codecs/image.cpp)
if(HEIF_FOUND)
  target_sources(holdfast_data PRIVATE codecs/heif.cpp)
endif()
