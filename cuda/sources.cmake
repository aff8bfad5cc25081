# The tests build these a second time, against the emulator.

densefold_sources(densefold_cuda_host_sources ${CMAKE_CURRENT_LIST_DIR})
file(GLOB_RECURSE densefold_cuda_kernel_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cu)
