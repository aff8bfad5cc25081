include(sources.cmake)

add_library(densefold_cuda_host OBJECT ${densefold_cuda_host_sources})
target_include_directories(densefold_cuda_host PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(densefold_cuda_host PRIVATE CUDA::toolkit)

# CMake before 3.25.2 does not know that nvcc has C++20.
if(NOT DEFINED CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

set(library_kernels ${CMAKE_CURRENT_SOURCE_DIR}/algorithms.cu)
list(REMOVE_ITEM densefold_cuda_kernel_sources ${library_kernels})

# CMake before 3.31 has no unity builds for CUDA. Parsing CUB takes most of a small file's time, so
# our own kernels are compiled in three units: accumulate/, fold/ and the rest.
if(CMAKE_UNITY_BUILD)
  set(units accumulate fold other)
  set(patterns "/accumulate/[^/]*$" "/fold/[^/]*$" ".")
  set(remaining ${densefold_cuda_kernel_sources})
  set(densefold_cuda_kernel_sources)
  foreach(unit pattern IN ZIP_LISTS units patterns)
    set(files ${remaining})
    list(FILTER files INCLUDE REGEX "${pattern}")
    list(FILTER remaining EXCLUDE REGEX "${pattern}")
    list(JOIN files "\"\n#include \"" included)
    set(source ${CMAKE_CURRENT_BINARY_DIR}/${unit}_kernels.cu)
    file(CONFIGURE OUTPUT ${source} CONTENT "#include \"${included}\"\n" @ONLY)
    list(APPEND densefold_cuda_kernel_sources ${source})
  endforeach()
endif()

add_library(densefold_cuda_kernels OBJECT ${densefold_cuda_kernel_sources} ${library_kernels})
target_include_directories(densefold_cuda_kernels PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(densefold_cuda_kernels PROPERTIES
  CUDA_STANDARD 20
  CUDA_STANDARD_REQUIRED ON
  CUDA_VISIBILITY_PRESET hidden)
target_compile_options(densefold_cuda_kernels PRIVATE
  # Calling a function of the host's from device code is only a warning in some places. nvcc then
  # leaves the call out, or turns it into a constant.
  -Werror=cross-execution-space-call
  --diag-error=20011,20013,20014,20015
  # As on the host, so that sums round alike.
  --fmad=false
  -Xcompiler=-Wall,-Wextra
  -Xfatbin=-compress-all
  # The architectures side by side.
  --threads=4
  $<$<BOOL:${DENSEFOLD_WERROR}>:-Werror=all-warnings>)
# A spill, or an array in local memory, is a slowdown that no test would show. CUB's own kernels
# spill a little on some architectures, so they are left out.
set_source_files_properties(${densefold_cuda_kernel_sources} PROPERTIES
  COMPILE_OPTIONS -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
set_source_files_properties(${library_kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

target_sources(densefold PRIVATE
  $<TARGET_OBJECTS:densefold_cuda_host> $<TARGET_OBJECTS:densefold_cuda_kernels>)
target_link_libraries(densefold PRIVATE CUDA::cudart_static)
