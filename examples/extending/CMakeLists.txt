# A project of its own that extends holdfast:  cmake -S examples/extending -B build-extending -DCMAKE_BUILD_TYPE=Release
cmake_minimum_required(VERSION 3.22)
project(extending LANGUAGES CXX)

if(NOT TARGET holdfast_cli)
  add_subdirectory(../.. holdfast EXCLUDE_FROM_ALL)
  if(CMAKE_CUDA_COMPILER)
    enable_language(CUDA)
  endif()
endif()

add_executable(my_holdfast feature_distillation.cpp main.cpp vgg.cpp)
target_link_libraries(my_holdfast PRIVATE holdfast_cli)

add_executable(huber_loss huber_loss.cpp)
target_link_libraries(huber_loss PRIVATE holdfast_engine)
if(COMMAND holdfast_cuda_sources)
  holdfast_cuda_sources(huber_loss huber_loss.cu)
endif()
