holdfast_library(prediction SOURCES predictor.cpp USES holdfast_trainer)

# Apart, since a minimal build has no decoders.
holdfast_library(file_prediction SOURCES image_files.cpp USES holdfast_prediction holdfast_data)
set_target_properties(holdfast_file_prediction PROPERTIES EXCLUDE_FROM_ALL ON)
