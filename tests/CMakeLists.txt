find_package(doctest REQUIRED)

add_library(holdfast_test_main OBJECT support/main.cpp)
target_link_libraries(holdfast_test_main PUBLIC holdfast_settings doctest::doctest)
target_compile_definitions(holdfast_test_main PUBLIC HOLDFAST_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}"
                                                     DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

# One program per layer. Tests are compiled lightly: they spend their time in the libraries.
function(holdfast_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE holdfast_test_main ${arg_USES})
  target_compile_options(test_${name} PRIVATE -O1)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT HOLDFAST_CACHE=${PROJECT_BINARY_DIR}/test-cache)
endfunction()

add_subdirectory(data)
