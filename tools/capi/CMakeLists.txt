# The C API, and libholdfast.so and libholdfast.a, each of which holds every layer below it.
include(${PROJECT_SOURCE_DIR}/cmake/Bundle.cmake)

holdfast_library(capi UNITY
  SOURCES boundary.cpp domains.cpp learner.cpp losses.cpp images.cpp predictor.cpp run_snapshot.cpp
  USES holdfast_trainer holdfast_prediction holdfast_data)
target_include_directories(holdfast_capi PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(holdfast_capi PRIVATE -O1)  # checks and bookkeeping, which are quicker to build lightly
if(HOLDFAST_MINIMAL)
  target_sources(holdfast_capi PRIVATE no_files.cpp static_fmt.cpp)
  set_source_files_properties(static_fmt.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()

holdfast_contents(holdfast_capi layers libraries)
if(HOLDFAST_MINIMAL)
  list(FILTER libraries EXCLUDE REGEX "^fmt$|/libfmt[^/]*$")
endif()
list(APPEND libraries stdc++ m)  # which a C compiler would leave out
set(HOLDFAST_STATIC_LIBRARIES ${libraries} PARENT_SCOPE)

list(TRANSFORM layers REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_library(holdfast_shared SHARED ${objects})
add_library(holdfast_static STATIC ${objects})
foreach(target holdfast_shared holdfast_static)
  add_dependencies(${target} ${layers})
  target_link_libraries(${target} PRIVATE ${libraries})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME holdfast LINKER_LANGUAGE CXX
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()

# SOVERSION changes only if the ABI breaks. It is never unloaded, since threads that it started may still be asleep.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(holdfast_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 EXPORT_NAME holdfast
                      LINK_DEPENDS ${exports})
target_link_options(holdfast_shared PRIVATE $<TARGET_PROPERTY:holdfast_settings,INTERFACE_LINK_OPTIONS>
                    LINKER:--version-script=${exports},--gc-sections,--as-needed,--no-undefined,-z,nodelete)

add_library(holdfast::holdfast ALIAS holdfast_shared)
add_library(holdfast::holdfast_static ALIAS holdfast_static)
