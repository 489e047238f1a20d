# Debian packages: libprotozero-dev and libstb-dev, both as headers only.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

holdfast_library(analysis
  SOURCES data_url.cpp drift.cpp event_file.cpp examples.cpp test_statistics.cpp callbacks.cpp
  USES holdfast_trainer)
target_include_directories(holdfast_analysis SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR} ${STB_INCLUDE_DIR})
# Bookkeeping, which is quicker to build lightly and as one file.
target_compile_options(holdfast_analysis PRIVATE -O1)
set_target_properties(holdfast_analysis PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(data_url.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # stb's macros stay in it
