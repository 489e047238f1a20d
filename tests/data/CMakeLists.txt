find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

holdfast_test_program(data
  SOURCES bad_input_test.cpp benchmarks_test.cpp codecs_test.cpp layouts_test.cpp load_test.cpp user_files_test.cpp
  USES holdfast_data nlohmann_json::nlohmann_json ZLIB::ZLIB)
if(MATIO_INCLUDE_DIR AND MATIO_LIBRARY)
  set_property(SOURCE benchmarks_test.cpp PROPERTY COMPILE_DEFINITIONS HOLDFAST_MATIO)
endif()
if(GD_INCLUDE_DIR AND GD_LIBRARY)
  set_property(SOURCE user_files_test.cpp PROPERTY COMPILE_DEFINITIONS HOLDFAST_LIBGD)
endif()

holdfast_test_program(shared_cache SOURCES shared_cache_test.cpp USES holdfast_data)

holdfast_add_test(data.commands COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/commands_test.py
                  ENVIRONMENT HOLDFAST=$<TARGET_FILE:holdfast>)

holdfast_add_test(get COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/tests/tools/get_test.py
                  ENVIRONMENT HOLDFAST=$<TARGET_FILE:holdfast>)

# Built only on request, with Clang; docs/data.md has the commands.
add_executable(fuzz_data EXCLUDE_FROM_ALL fuzzer.cpp)
target_compile_definitions(fuzz_data PRIVATE HOLDFAST_TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(fuzz_data PRIVATE holdfast_data ZLIB::ZLIB)
target_link_options(fuzz_data PRIVATE -fsanitize=fuzzer)
