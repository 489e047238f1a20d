target_sources(holdfast PRIVATE ../cli/export_command.cpp)
target_link_libraries(holdfast PRIVATE holdfast_file_prediction)
