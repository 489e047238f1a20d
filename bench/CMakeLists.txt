holdfast_library(bench SOURCES step.cpp USES holdfast_training)
