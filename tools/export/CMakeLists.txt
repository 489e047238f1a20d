holdfast_library(export SOURCES onnx.cpp USES holdfast_onnx holdfast_prediction)
