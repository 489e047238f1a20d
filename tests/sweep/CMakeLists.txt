foreach(part running tables)
  holdfast_add_test(sweep.${part} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/${part}_test.py
                    ENVIRONMENT HOLDFAST=$<TARGET_FILE:holdfast>)
endforeach()
holdfast_test_program(shared_images SOURCES shared_images_test.cpp USES holdfast_batches)
