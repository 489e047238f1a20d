find_package(doctest REQUIRED)
find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

# Tests are compiled lightly: they spend their time in the libraries.
add_library(holdfast_test_settings INTERFACE)
target_link_libraries(holdfast_test_settings INTERFACE holdfast_settings doctest::doctest)
target_compile_options(holdfast_test_settings INTERFACE -O1)
target_compile_definitions(holdfast_test_settings INTERFACE HOLDFAST_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}"
                                                            DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
add_library(holdfast_test_main OBJECT support/main.cpp)
target_link_libraries(holdfast_test_main PUBLIC holdfast_test_settings)

# A test that this machine cannot run exits with 77. One with PRINTS must also print a line that matches. Tests run side
# by side, so their threads do not spin, but for those with SPINS: they run as shipped, with crowding.cpp.
function(holdfast_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SPINS" "PRINTS" "COMMAND;ENVIRONMENT")
  if(arg_PRINTS)  # PASS_REGULAR_EXPRESSION would ignore the exit status
    list(PREPEND arg_COMMAND bash -o pipefail -c [["$@" | grep -E "$0"]] ${arg_PRINTS})
  endif()
  if(NOT arg_SPINS)
    list(APPEND arg_ENVIRONMENT OMP_WAIT_POLICY=passive)
  endif()
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT
                       "HOLDFAST_CACHE=${PROJECT_BINARY_DIR}/test-cache;${arg_ENVIRONMENT}")
endfunction()

function(holdfast_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE holdfast_test_main ${arg_USES})
  holdfast_add_test(${name} ${arg_UNPARSED_ARGUMENTS} COMMAND test_${name})
endfunction()

add_subdirectory(capi)
add_subdirectory(data)
add_subdirectory(prediction)
add_subdirectory(report)
add_subdirectory(sweep)

holdfast_test_program(host
  SOURCES engine/options_test.cpp engine/planner_test.cpp engine/tensor_file_test.cpp kernels/random_test.cpp
          engine/schedule_test.cpp kernels/control_groups_test.cpp methods/metrics_test.cpp
  USES holdfast_training)

holdfast_test_program(threads SPINS SOURCES engine/threads_test.cpp USES holdfast_engine)
holdfast_add_test(threads.bound SPINS COMMAND test_threads ENVIRONMENT OMP_PROC_BIND=true)
holdfast_add_test(threads.runs SPINS COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/tools/threads_test.py
                  ENVIRONMENT HOLDFAST=$<TARGET_FILE:holdfast>)

# One suite for every device; see support/device.h.
add_executable(test_device support/check_op.cpp support/device_main.cpp
  kernels/augment_test.cpp kernels/batch_norm_test.cpp kernels/convolution_test.cpp
  kernels/losses_test.cpp kernels/optimizer_test.cpp kernels/pooling_test.cpp kernels/transformer_test.cpp
  engine/against_cpu_test.cpp engine/autograd_test.cpp engine/executor_test.cpp engine/math_ops_test.cpp
  engine/model_test.cpp engine/vit_test.cpp
  methods/class_incremental_test.cpp methods/golden_test.cpp methods/learner_test.cpp methods/memory_test.cpp
  methods/options_test.cpp methods/state_test.cpp)
target_link_libraries(test_device PRIVATE holdfast_test_settings holdfast_reference holdfast_reference_runs)
# On the launcher the methods' tests are the longest, so they are in two halves, and start first.
set(second_half */tests/methods/options_test.cpp,*/tests/methods/state_test.cpp)
foreach(device cpu cpu-avx512 cpu-avx2 cpu-baseline cuda)
  foreach(layer kernels engine methods)
    holdfast_add_test(${layer}.${device} ENVIRONMENT HOLDFAST_TEST_DEVICE=${device} COMMAND test_device
                      --source-file=*/tests/${layer}/* --source-file-exclude=${second_half} --test-suite-exclude=bf16)
  endforeach()
  holdfast_add_test(methods.${device}.options ENVIRONMENT HOLDFAST_TEST_DEVICE=${device} COMMAND test_device
                    --source-file=${second_half} --test-suite-exclude=bf16)
  holdfast_add_test(bf16.${device} COMMAND test_device --test-suite=bf16 ENVIRONMENT HOLDFAST_TEST_DEVICE=${device})
endforeach()
set_tests_properties(methods.cuda methods.cuda.options PROPERTIES COST 1000)

if(HOLDFAST_CUDA STREQUAL "ON_CPU")
  holdfast_test_program(launcher SOURCES cuda_on_cpu/launcher_test.cpp USES holdfast_engine)
  target_include_directories(test_launcher PRIVATE cuda_on_cpu/include)
  holdfast_test_program(streams SOURCES cuda_on_cpu/forms_test.cpp cuda_on_cpu/streams_test.cpp USES holdfast_bench)
  holdfast_test_program(card SOURCES cuda_on_cpu/card_test.cpp USES holdfast_engine)
  holdfast_add_test(selftest.cuda COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/tools/selftest_test.py OnTheLauncher
                    ENVIRONMENT HOLDFAST=$<TARGET_FILE:holdfast>)
  holdfast_add_test(moving COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/tools/moving_test.py
                    ENVIRONMENT HOLDFAST=$<TARGET_FILE:holdfast>)
elseif(HOLDFAST_HAS_CUDA)
  add_executable(test_cudnn_plans kernels/cudnn_plans_test.cpp)
  target_link_libraries(test_cudnn_plans PRIVATE holdfast_test_settings holdfast_kernels)
  holdfast_add_test(cudnn_plans.described COMMAND test_cudnn_plans described)
  holdfast_add_test(cudnn_plans.cuda COMMAND test_cudnn_plans gpu)
endif()

if(NOT CMAKE_PROJECT_NAME STREQUAL "extending")
  add_subdirectory(${PROJECT_SOURCE_DIR}/examples/extending extending)
endif()
holdfast_add_test(example.kernel PRINTS "centre 2.250" COMMAND $<TARGET_FILE:huber_loss>)
holdfast_add_test(example.method SPINS COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/tools/extending_test.py
                  ENVIRONMENT HOLDFAST=$<TARGET_FILE:holdfast> MY_HOLDFAST=$<TARGET_FILE:my_holdfast>)

holdfast_add_test(layers COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/tools/layers_test.py)
holdfast_add_test(gpu_check COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/tools/gpu_check_test.py)
if(NOT HOLDFAST_SANITIZE)  # the sanitizers cannot start under the memory limits that these set
  add_library(write_faults MODULE tools/write_faults.cpp)
  target_compile_features(write_faults PRIVATE cxx_std_20)
  target_link_libraries(write_faults PRIVATE ${CMAKE_DL_LIBS})
  foreach(name cli holdout resume tasks write_faults)
    holdfast_add_test(${name} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/tools/${name}_test.py
                      ENVIRONMENT HOLDFAST=$<TARGET_FILE:holdfast> WRITE_FAULTS=$<TARGET_FILE:write_faults>)
  endforeach()
  holdfast_add_test(selftest COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/tools/selftest_test.py OnTheCpu
                    ENVIRONMENT HOLDFAST=$<TARGET_FILE:holdfast>)
endif()
holdfast_add_test(bench COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/tools/bench_test.py
                  ENVIRONMENT HOLDFAST=$<TARGET_FILE:holdfast> CXX=${CMAKE_CXX_COMPILER})
