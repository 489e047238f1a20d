target_sources(holdfast PRIVATE ../cli/report_command.cpp)
