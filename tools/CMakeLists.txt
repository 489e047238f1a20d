find_package(CLI11 REQUIRED)
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)  # as headers only, so the program needs no more libraries

holdfast_library(toml SOURCES common/toml_file.cpp USES holdfast_engine)
target_include_directories(holdfast_toml SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
holdfast_library(get UNITY SOURCES get/catalog.cpp get/fetch.cpp get/request.cpp USES holdfast_training)

add_subdirectory(export)
add_subdirectory(report)
add_subdirectory(selftest)
add_subdirectory(sweep)

# All of the program but main(), so that another project can build one with additions.
holdfast_library(cli UNITY
  SOURCES cli/bench_command.cpp cli/bench_kernels_command.cpp cli/command.cpp cli/config_file.cpp cli/console.cpp
          cli/data_command.cpp cli/eval_command.cpp cli/export_command.cpp cli/get_command.cpp cli/info_command.cpp
          cli/predict_command.cpp cli/program.cpp cli/report_command.cpp cli/results_table.cpp cli/run_console.cpp
          cli/selftest_command.cpp cli/sweep_command.cpp cli/train_command.cpp
  USES holdfast_training
  PRIVATE holdfast_bench holdfast_export holdfast_file_prediction holdfast_get holdfast_report holdfast_selftest
          holdfast_sweep holdfast_toml CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(cli/program.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # it has CLI11 to itself
foreach(name cli get sweep toml)
  target_compile_options(holdfast_${name} PRIVATE -O1)  # parsing and printing only, and quicker to build
endforeach()

add_executable(holdfast cli/main.cpp)
target_link_libraries(holdfast PRIVATE holdfast_cli)
