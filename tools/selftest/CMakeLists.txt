# The reference runs go into the program, so that it needs no source tree.
set(golden ${PROJECT_SOURCE_DIR}/tests/golden)
file(GLOB_RECURSE files CONFIGURE_DEPENDS ${golden}/init-* ${golden}/runs/*.json ${golden}/*.png)
set(directives "")
foreach(file ${files})
  file(RELATIVE_PATH name ${golden} ${file})
  string(APPEND directives ".asciz \"${name}\"\n.4byte 2f - 1f\n1: .incbin \"${file}\"\n2:\n")
endforeach()
configure_file(golden_archive.cpp.in golden_archive.cpp @ONLY)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/golden_archive.cpp PROPERTIES OBJECT_DEPENDS "${files}")

holdfast_library(selftest
  SOURCES ${CMAKE_CURRENT_BINARY_DIR}/golden_archive.cpp golden_files.cpp items.cpp
  USES holdfast_bench holdfast_reference_runs)
target_compile_options(holdfast_selftest PRIVATE -O1)  # it only describes work, and is quicker to build lightly
