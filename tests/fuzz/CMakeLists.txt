# A project of its own, since libFuzzer needs Clang. scripts/fuzz builds and runs it.
cmake_minimum_required(VERSION 3.22)
project(densefold_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(DENSEFOLD_CUDA OFF CACHE STRING "")

set(sanitizers address,undefined,float-cast-overflow)
add_compile_options(-O1 -g1 -fsanitize=fuzzer-no-link,${sanitizers} -fno-sanitize-recover=all)
add_compile_definitions(HWY_COMPILE_ONLY_STATIC _GLIBCXX_ASSERTIONS
  FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
add_subdirectory(../.. densefold EXCLUDE_FROM_ALL)

add_executable(fuzz_reader fuzz_reader.cpp)
target_include_directories(fuzz_reader PRIVATE ..)
target_link_libraries(fuzz_reader PRIVATE densefold::io)
target_link_options(fuzz_reader PRIVATE -fsanitize=fuzzer,${sanitizers})

add_executable(fuzz_chunk fuzz_chunk.cpp ../../src/base/errors.cpp
  ../../src/io/read/hdf5/ecf.cpp ../../src/io/read/hdf5/filters.cpp)
target_include_directories(fuzz_chunk PRIVATE ../../include ../../src)
foreach(library blosc deflate lz4 lzf sz zstd)
  target_link_libraries(fuzz_chunk PRIVATE densefold::lib::${library})
endforeach()
target_link_options(fuzz_chunk PRIVATE -fsanitize=fuzzer,${sanitizers})

add_executable(fuzz_session fuzz_session.cpp)
target_include_directories(fuzz_session PRIVATE .. ../../src)
target_link_libraries(fuzz_session PRIVATE densefold::remote)
target_link_options(fuzz_session PRIVATE -fsanitize=fuzzer,${sanitizers})
