# Gives the library its CUDA backend, or the stub that says why it has none.
# Sets DENSEFOLD_HAS_CUDA.

string(TOUPPER "${DENSEFOLD_CUDA}" cuda_wanted)
if(NOT cuda_wanted MATCHES "^(AUTO|ON|OFF)$")
  message(FATAL_ERROR "DENSEFOLD_CUDA is \"${DENSEFOLD_CUDA}\"; expected AUTO, ON or OFF")
endif()

set(cuda_obstacle "")
if(cuda_wanted STREQUAL "OFF")
  set(cuda_obstacle "DENSEFOLD_CUDA is OFF")
else()
  find_package(CUDAToolkit QUIET)
  if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
    set(cuda_obstacle "no CUDA toolkit was found; put nvcc on the PATH, or set CUDAToolkit_ROOT")
  elseif(CUDAToolkit_VERSION VERSION_LESS 12)
    set(cuda_obstacle "the CUDA toolkit is ${CUDAToolkit_VERSION}, and 12 or later is needed")
  else()
    if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
      set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
    endif()
    if(NOT CMAKE_CUDA_HOST_COMPILER AND NOT DEFINED ENV{CUDAHOSTCXX})
      set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
      # nvcc refuses host compilers newer than it knows, which should not stop an AUTO build.
      execute_process(
        COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${CMAKE_CXX_COMPILER} -E -x cu /dev/null
        RESULT_VARIABLE nvcc_status OUTPUT_QUIET ERROR_QUIET)
      if(NOT nvcc_status EQUAL 0)
        set(cuda_obstacle "nvcc refuses ${CMAKE_CXX_COMPILER}; set CMAKE_CUDA_HOST_COMPILER")
      endif()
    endif()
  endif()
endif()

if(cuda_obstacle)
  if(cuda_wanted STREQUAL "ON")
    message(FATAL_ERROR "DENSEFOLD_CUDA is ON, but ${cuda_obstacle}")
  endif()
  message(STATUS "densefold: building without CUDA: ${cuda_obstacle}")
  set(DENSEFOLD_HAS_CUDA FALSE)
  target_sources(densefold PRIVATE ${PROJECT_SOURCE_DIR}/src/dispatch/no_cuda.cpp)
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  include(${CMAKE_CURRENT_LIST_DIR}/cuda-architectures.cmake)
  densefold_default_cuda_architectures(CMAKE_CUDA_ARCHITECTURES
    "${CMAKE_SYSTEM_PROCESSOR}" ${CUDAToolkit_VERSION})
endif()

enable_language(CUDA)
# The library was defined before this was known.
set_target_properties(densefold PROPERTIES CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
set(DENSEFOLD_HAS_CUDA TRUE)
message(STATUS "densefold: building with CUDA ${CUDAToolkit_VERSION} for ${CMAKE_CUDA_ARCHITECTURES}")
add_subdirectory(${PROJECT_SOURCE_DIR}/cuda)
