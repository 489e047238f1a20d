find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)  # Debian: libprotozero-dev

holdfast_library(export SOURCES onnx.cpp onnx_graph.cpp USES holdfast_prediction)
target_include_directories(holdfast_export SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

target_sources(holdfast PRIVATE ../cli/export_command.cpp)
target_link_libraries(holdfast PRIVATE holdfast_export holdfast_file_prediction)
