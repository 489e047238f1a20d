# The page is put together here, and built into the program. Its charts are Vega's, from Debian's libjs-vega.
find_path(VEGA_DIR vega-view.min.js PATHS /usr/share/javascript/vega REQUIRED)
find_file(VEGA_LICENCE copyright PATHS /usr/share/doc/libjs-vega NO_DEFAULT_PATH REQUIRED)

function(read_page_part variable file)
  file(READ ${file} text)
  set(${variable} "${text}" PARENT_SCOPE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endfunction()

# Debian 12 has Vega only as separate modules. page/modules.js links these, each after those that it needs.
set(vega "")
foreach(module util time format loader canvas dataflow statistics scale scenegraph expression selection functions
               event-selector parser runtime view transforms view-transforms encode)
  read_page_part(code ${VEGA_DIR}/vega-${module}.min.js)
  string(REGEX REPLACE "//# sourceMappingURL=[^\n]*" "" code "${code}")
  string(APPEND vega "loadModule('vega-${module}', function (exports, module, require) {\n${code}});\n")
endforeach()
read_page_part(licence ${VEGA_LICENCE})
string(REPLACE "<" "&lt;" licence "${licence}")
foreach(file charts.js figures.js modules.js page.js pictures.js sections.js style.css summary.js)
  string(MAKE_C_IDENTIFIER ${file} variable)
  read_page_part(${variable} ${CMAKE_CURRENT_SOURCE_DIR}/page/${file})
endforeach()
set(page ${CMAKE_CURRENT_BINARY_DIR}/page.html)
configure_file(page/page.html ${page} @ONLY)

holdfast_library(report UNITY
  SOURCES findings.cpp groups.cpp measure.cpp page_data.cpp report.cpp run_record.cpp stored_results.cpp table.cpp
  USES holdfast_trainer holdfast_data
  PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(report.cpp PROPERTIES OBJECT_DEPENDS ${page}
                                                  COMPILE_DEFINITIONS HOLDFAST_REPORT_PAGE="${page}")
target_compile_options(holdfast_report PRIVATE -O1)
