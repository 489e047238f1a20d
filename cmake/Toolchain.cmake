# Compiler settings that every target shares, and holdfast_library(), which applies them.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  string(PREPEND CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS_RELEASE} ")  # for our folders only: unoptimised kernels are useless
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

add_library(holdfast_settings INTERFACE)
target_compile_features(holdfast_settings INTERFACE cxx_std_20)
target_include_directories(holdfast_settings INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(holdfast_settings INTERFACE fmt::fmt OpenMP::OpenMP_CXX)
target_compile_definitions(holdfast_settings INTERFACE HOLDFAST_VERSION="${PROJECT_VERSION}")

# Designated initialisers leave fields out on purpose. Wide vectors never cross a call, so their ABI does not matter.
set(flags -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-psabi -ffp-contract=fast -fno-math-errno)
if(HOLDFAST_WERROR)
  list(APPEND flags -Werror)
endif()
if(HOLDFAST_SANITIZE)
  list(APPEND flags -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -g1 -O1)
  target_link_options(holdfast_settings INTERFACE -fsanitize=address,undefined)
endif()
target_compile_options(holdfast_settings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")

# UNITY compiles the sources as one file. Most of a build goes on instantiating the same templates in file after file.
function(holdfast_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "UNITY" "" "SOURCES;USES;PRIVATE")
  add_library(holdfast_${name} STATIC ${arg_SOURCES})
  target_link_libraries(holdfast_${name} PUBLIC holdfast_settings ${arg_USES} PRIVATE ${arg_PRIVATE})
  if(arg_UNITY AND HOLDFAST_UNITY)
    set_target_properties(holdfast_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    target_compile_options(holdfast_${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)  # they are no headers
  endif()
endfunction()
