cmake_minimum_required(VERSION 3.22)
project(densefold VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Bitmap folds for KV caches and tensors from event cameras, on the CPU or a GPU")

set(DENSEFOLD_CUDA AUTO CACHE STRING "Build the CUDA backend: AUTO, ON or OFF")
set_property(CACHE DENSEFOLD_CUDA PROPERTY STRINGS AUTO ON OFF)
option(DENSEFOLD_IO "Build densefold::io, which reads recordings and writes tensors" ${PROJECT_IS_TOP_LEVEL})
option(DENSEFOLD_CLI "Build the densefold command; needs DENSEFOLD_IO" ${DENSEFOLD_IO})
option(DENSEFOLD_TESTS "Build the tests" OFF)
option(DENSEFOLD_BENCHMARKS "Build the benchmarks" OFF)
option(DENSEFOLD_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/targets.cmake)

add_subdirectory(src)
include(cmake/cuda.cmake)
if(DENSEFOLD_IO)
  add_subdirectory(src/io)
endif()

if(DENSEFOLD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
