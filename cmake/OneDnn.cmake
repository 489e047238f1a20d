# Sets HOLDFAST_HAS_ONEDNN and defines holdfast_onednn. Debian's own package file for oneDNN demands OpenCL's headers,
# which the CPU engine does not need, so the library is found directly.

set(HOLDFAST_HAS_ONEDNN OFF)
if(HOLDFAST_ONEDNN)
  find_path(ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp)
  find_library(ONEDNN_LIBRARY dnnl)
  if(ONEDNN_INCLUDE_DIR AND ONEDNN_LIBRARY)
    set(HOLDFAST_HAS_ONEDNN ON)
    add_library(holdfast_onednn INTERFACE)
    target_include_directories(holdfast_onednn SYSTEM INTERFACE ${ONEDNN_INCLUDE_DIR})
    target_link_libraries(holdfast_onednn INTERFACE ${ONEDNN_LIBRARY})
  elseif(NOT HOLDFAST_ONEDNN STREQUAL "AUTO")
    message(FATAL_ERROR "HOLDFAST_ONEDNN is on, but oneDNN was not found (Debian and Ubuntu: libdnnl-dev)")
  endif()
endif()
message(STATUS "holdfast: oneDNN ${HOLDFAST_HAS_ONEDNN}")
