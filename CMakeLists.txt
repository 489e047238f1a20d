cmake_minimum_required(VERSION 3.22)
project(holdfast VERSION 0.1.0 LANGUAGES CXX)

set(HOLDFAST_CUDA AUTO CACHE STRING "The CUDA back end: AUTO, ON, OFF, or ON_CPU to run its kernels on the CPU launcher")
set(HOLDFAST_ONEDNN AUTO CACHE STRING "oneDNN convolutions: AUTO, ON or OFF")
option(HOLDFAST_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(HOLDFAST_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(HOLDFAST_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Toolchain.cmake)
include(cmake/OneDnn.cmake)
include(cmake/Cuda.cmake)

# Each layer may use only those before it.
add_subdirectory(kernels)
add_subdirectory(engine)
add_subdirectory(data)
add_subdirectory(data/device)
add_subdirectory(methods)
add_subdirectory(bench)
add_subdirectory(tools)

if(HOLDFAST_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
