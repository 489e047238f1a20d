target_sources(holdfast PRIVATE ../cli/sweep_command.cpp)
