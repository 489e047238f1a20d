find_package(CLI11 REQUIRED)
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)  # as headers only, so the program needs no more libraries

add_subdirectory(export)
add_subdirectory(report)
add_subdirectory(selftest)

# All of the program but main(), so that another project can build one with additions.
holdfast_library(cli
  SOURCES cli/bench_command.cpp cli/bench_kernels_command.cpp cli/command.cpp cli/config_file.cpp cli/console.cpp
          cli/data_command.cpp cli/eval_command.cpp cli/export_command.cpp cli/get_command.cpp cli/info_command.cpp
          cli/predict_command.cpp cli/program.cpp cli/report_command.cpp cli/results_table.cpp cli/run_console.cpp
          cli/selftest_command.cpp cli/sweep_command.cpp cli/train_command.cpp
          common/toml_file.cpp
          get/catalog.cpp get/fetch.cpp get/request.cpp
  USES holdfast_training
  PRIVATE holdfast_bench holdfast_export holdfast_file_prediction holdfast_report holdfast_selftest
          CLI11::CLI11 nlohmann_json::nlohmann_json)
target_include_directories(holdfast_cli SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
target_compile_options(holdfast_cli PRIVATE -O1)  # parsing and printing only, and quicker to build
add_subdirectory(sweep)

add_executable(holdfast cli/main.cpp)
target_link_libraries(holdfast PRIVATE holdfast_cli)
