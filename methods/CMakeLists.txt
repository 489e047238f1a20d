holdfast_library(methods_core UNITY
  SOURCES core/balanced_selection.cpp core/context.cpp core/ema_model.cpp core/method.cpp core/quota_memory.cpp
          core/replay_slots.cpp core/reservoir.cpp core/state.cpp core/target.cpp
  USES holdfast_batches)

holdfast_library(methods UNITY
  SOURCES algorithms/agem.cpp algorithms/cls_er.cpp algorithms/clue.cpp algorithms/dare.cpp algorithms/der.cpp
          algorithms/duca.cpp algorithms/er.cpp algorithms/er_ace.cpp algorithms/ewc.cpp algorithms/fdr.cpp
          algorithms/icarl.cpp algorithms/lwf.cpp algorithms/registry.cpp algorithms/sgd.cpp algorithms/si.cpp
  USES holdfast_methods_core)

# Training on images that are in memory already.
holdfast_library(trainer UNITY
  SOURCES trainer/config.cpp trainer/data_options.cpp trainer/history.cpp trainer/inference.cpp trainer/learner.cpp
          trainer/metrics.cpp trainer/presets.cpp trainer/results.cpp trainer/scenario.cpp trainer/train_options.cpp
          trainer/trainer.cpp
          trainer/storage/checkpoint.cpp trainer/storage/format_1.cpp trainer/storage/model_file.cpp
          trainer/storage/previous_run.cpp trainer/storage/run_files.cpp trainer/storage/run_folder.cpp
          trainer/storage/run_log.cpp
  USES holdfast_methods
  PRIVATE nlohmann_json::nlohmann_json)

add_subdirectory(prediction)
if(NOT HOLDFAST_MINIMAL)
  target_compile_definitions(holdfast_trainer PRIVATE HOLDFAST_FOLDS_NAMES)
  add_subdirectory(analysis)
  holdfast_library(training UNITY SOURCES trainer/evaluate.cpp trainer/run.cpp
                   USES holdfast_analysis holdfast_data holdfast_prediction)
endif()
