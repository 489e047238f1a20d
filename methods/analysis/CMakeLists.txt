# Debian packages: libprotozero-dev and libstb-dev, both as headers only.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

holdfast_library(analysis UNITY
  SOURCES data_url.cpp drift.cpp event_file.cpp examples.cpp test_statistics.cpp callbacks.cpp
  USES holdfast_trainer)
target_include_directories(holdfast_analysis SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR} ${STB_INCLUDE_DIR})
target_compile_options(holdfast_analysis PRIVATE -O1)  # bookkeeping, which is quicker to build lightly
set_source_files_properties(data_url.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # stb's macros stay in it
