# A project of its own that extends holdfast:  cmake -S examples/extending -B build-extending -DCMAKE_BUILD_TYPE=Release
cmake_minimum_required(VERSION 3.22)
project(extending LANGUAGES CXX)

if(NOT TARGET holdfast_training)
  add_subdirectory(../.. holdfast EXCLUDE_FROM_ALL)
  if(CMAKE_CUDA_COMPILER)
    enable_language(CUDA)
  endif()
endif()

add_executable(feature_distillation feature_distillation.cpp)
target_link_libraries(feature_distillation PRIVATE holdfast_training)

add_executable(huber_loss huber_loss.cpp)
target_link_libraries(huber_loss PRIVATE holdfast_engine)
if(COMMAND holdfast_cuda_sources)
  holdfast_cuda_sources(huber_loss huber_loss.cu)
endif()
