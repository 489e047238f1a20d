target_sources(holdfast PRIVATE ../cli/export_command.cpp)
