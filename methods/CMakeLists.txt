holdfast_library(methods_common
  SOURCES common/averaged_network.cpp common/context.cpp common/method.cpp common/quota_memory.cpp
          common/replay_slots.cpp common/reservoir.cpp
  USES holdfast_batches)

holdfast_library(methods
  SOURCES agem.cpp cls_er.cpp clue.cpp dare.cpp der.cpp duca.cpp er.cpp ewc.cpp fdr.cpp lwf.cpp registry.cpp sgd.cpp si.cpp
  USES holdfast_methods_common)
# They only describe steps, and parsing the same headers once instead of 13 times is most of their build.
set_target_properties(holdfast_methods PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

holdfast_library(training
  SOURCES training/config.cpp training/data_options.cpp training/inference.cpp training/learner.cpp
          training/metrics.cpp training/model_file.cpp training/presets.cpp
          training/run_folder.cpp training/train.cpp
  USES holdfast_methods
  PRIVATE nlohmann_json::nlohmann_json)

add_subdirectory(training/analysis)
add_subdirectory(training/prediction)
