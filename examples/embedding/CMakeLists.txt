# A project of its own that uses libholdfast: an installed one (-DCMAKE_PREFIX_PATH=PREFIX), or one that it fetches and
# builds (-DHOLDFAST_GIT=URL -DHOLDFAST_TAG=COMMIT, and perhaps -DHOLDFAST_MINIMAL=ON).
cmake_minimum_required(VERSION 3.22)
project(embedding LANGUAGES C CXX)

if(HOLDFAST_GIT)
  include(FetchContent)
  FetchContent_Declare(holdfast GIT_REPOSITORY ${HOLDFAST_GIT} GIT_TAG ${HOLDFAST_TAG})
  FetchContent_MakeAvailable(holdfast)
else()
  find_package(holdfast 0.1 REQUIRED)
endif()

add_executable(learn learn.c)
target_link_libraries(learn PRIVATE holdfast::holdfast)

add_executable(learn_static learn.c)
target_link_libraries(learn_static PRIVATE holdfast::holdfast_static)

add_executable(classify classify.cpp)
target_compile_features(classify PRIVATE cxx_std_17)
target_link_libraries(classify PRIVATE holdfast::holdfast)
