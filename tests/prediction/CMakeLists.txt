holdfast_test_program(predictor SOURCES predictor_test.cpp USES holdfast_prediction)

holdfast_add_test(predict COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/commands_test.py
                  ENVIRONMENT HOLDFAST=$<TARGET_FILE:holdfast> PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools)
