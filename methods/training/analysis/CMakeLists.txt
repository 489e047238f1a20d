holdfast_library(analysis SOURCES watchers.cpp USES holdfast_course)
