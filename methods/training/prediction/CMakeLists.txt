holdfast_library(prediction SOURCES predictor.cpp USES holdfast_training)
