holdfast_library(engine
  SOURCES autograd/sum.cpp autograd/tape.cpp
          core/bf16_copy.cpp core/buffer.cpp core/cpu_device.cpp core/executor.cpp core/fusion.cpp core/options.cpp
          core/planner.cpp core/program.cpp core/runtime.cpp core/schedule.cpp core/step.cpp core/tensor.cpp
          $<IF:$<BOOL:${HOLDFAST_HAS_CUDA}>,core/cuda_device.cpp,core/no_cuda_device.cpp>
          infer/folded_model.cpp
          io/process.cpp io/tensor_file.cpp
          models/backbone.cpp models/graph.cpp models/model.cpp models/resnet.cpp models/token_layers.cpp models/vit.cpp models/weights.cpp
          nn/parameters.cpp
          ops/folded.cpp ops/gradient_ops.cpp ops/image.cpp ops/losses.cpp ops/math.cpp ops/transformer.cpp
          optim/adamw.cpp optim/ema.cpp optim/optimizer.cpp optim/sgd.cpp
  USES holdfast_kernels
  PRIVATE nlohmann_json::nlohmann_json)

if(NOT HOLDFAST_MINIMAL)
  find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)  # Debian: libprotozero-dev
  holdfast_library(onnx SOURCES infer/onnx_graph.cpp infer/onnx_layers.cpp USES holdfast_engine)
  target_include_directories(holdfast_onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

  set(checks checks/against_cpu.cpp checks/arrays.cpp checks/network_cases.cpp checks/math_cases.cpp 
             checks/transformer_cases.cpp checks/values.cpp)
  if(HOLDFAST_HAS_CUDA)
    list(APPEND checks checks/card.cpp)
  endif()
  target_sources(holdfast_engine PRIVATE ${checks})
  set_source_files_properties(${checks} PROPERTIES COMPILE_OPTIONS -O1)  # they only describe work
endif()
