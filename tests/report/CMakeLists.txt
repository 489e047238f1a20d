foreach(name analyze page_data)
  holdfast_add_test(report.${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py
                    ENVIRONMENT HOLDFAST=$<TARGET_FILE:holdfast> PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools)
endforeach()
