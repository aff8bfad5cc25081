include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/cuda-architectures.cmake)

function(expect processor toolkit_version)
  densefold_default_cuda_architectures(actual ${processor} ${toolkit_version})
  if(NOT "${actual}" STREQUAL "${ARGN}")
    message(SEND_ERROR "${processor} with CUDA ${toolkit_version} gets ${actual}, not ${ARGN}")
  endif()
endfunction()

expect(x86_64 12.4 75-real 80-real 90)
expect(x86_64 13.0 75-real 80-real 90-real 100-real 120)
expect(aarch64 12.6 75-real 80-real 87-real 90)
expect(aarch64 12.9 75-real 80-real 87-real 90-real 100-real 101-real 120)
expect(aarch64 13.0 75-real 80-real 87-real 90-real 100-real 110-real 120)
