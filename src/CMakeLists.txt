# All of the library but the CUDA backend, which the tests replace with an emulated one.
# remote/CMakeLists.txt adds the client of a backend in another process.
densefold_sources(sources base dispatch bitmap events reference cpu)
list(FILTER sources EXCLUDE REGEX /no_cuda.cpp$)
add_library(densefold_host OBJECT ${sources})
target_link_libraries(densefold_host PUBLIC hwy::hwy Threads::Threads ${CMAKE_DL_LIBS})
# Older versions of Highway leave out their best AVX-512 target unless it is asked for.
target_compile_definitions(densefold_host PUBLIC HWY_WANT_AVX3_DL)
# Each of these includes itself once for every instruction set.
list(FILTER sources INCLUDE REGEX kernels.cpp$)
# With fixed alignment, a kernel's speed does not change by a fifth with where the linker puts it.
set_source_files_properties(${sources} PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -falign-functions=64)

add_library(densefold $<TARGET_OBJECTS:densefold_host>)
target_link_libraries(densefold PRIVATE hwy::hwy Threads::Threads ${CMAKE_DL_LIBS})
densefold_public_library(densefold densefold)
