holdfast_library(common SOURCES common/files.cpp common/host_memory.cpp)
