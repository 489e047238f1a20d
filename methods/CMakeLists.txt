holdfast_library(methods_common
  SOURCES common/averaged_network.cpp common/context.cpp common/method.cpp common/quota_memory.cpp
          common/replay_slots.cpp common/reservoir.cpp
  USES holdfast_batches)

holdfast_library(methods SOURCES clue.cpp dare.cpp registry.cpp sgd.cpp USES holdfast_methods_common)

holdfast_library(training
  SOURCES training/config.cpp training/data_options.cpp training/inference.cpp training/learner.cpp
          training/metrics.cpp training/model_file.cpp training/predictor.cpp training/run_folder.cpp
          training/train.cpp
  USES holdfast_methods
  PRIVATE nlohmann_json::nlohmann_json)
