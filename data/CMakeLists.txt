# The host side of data sets. Debian packages: libstb-dev, libexif-dev, libutf8proc-dev.
find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

holdfast_library(data
  SOURCES arrange.cpp demo.cpp files.cpp listing.cpp load.cpp names.cpp
          layouts/cifar.cpp layouts/folder_tree.cpp layouts/folders.cpp layouts/layouts.cpp layouts/text.cpp
          picture/exif.cpp picture/picture.cpp picture/pnm.cpp picture/resize.cpp picture/stb.cpp
  USES holdfast_common
  PRIVATE ${EXIF_LIBRARY} ${UTF8PROC_LIBRARY})
target_include_directories(holdfast_data SYSTEM PRIVATE ${STB_INCLUDE_DIR})
