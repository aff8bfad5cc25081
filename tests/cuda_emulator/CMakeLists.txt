# Runs CUDA source on the CPU, for tests. docs/cuda-internals.md says what it catches and what it cannot.

find_package(Threads REQUIRED)

add_library(cuda_emulator_core OBJECT
  src/address_space.cpp
  src/control.cpp
  src/device_api.cpp
  src/driver_api.cpp
  src/graph_api.cpp
  src/graphs.cpp
  src/grid.cpp
  src/launch.cpp
  src/machine.cpp
  src/memory_api.cpp
  src/pager.cpp
  src/shared_memory.cpp
  src/stream_api.cpp
  src/streams.cpp)
target_compile_features(cuda_emulator_core PUBLIC cxx_std_20)
target_include_directories(cuda_emulator_core PUBLIC include)
target_include_directories(cuda_emulator_core SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(cuda_emulator_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

# The scheduler is not kernel code: checking it would give false races and slow every barrier.
# The pager runs inside a signal handler, in the middle of a checked access.
set_source_files_properties(src/fiber.cpp src/grid.cpp src/pager.cpp PROPERTIES
  COMPILE_OPTIONS "-fno-sanitize=all;-O2")

add_library(cuda_emulator STATIC src/fiber.cpp)
target_link_libraries(cuda_emulator PUBLIC cuda_emulator_core)

# The fibers that other processors get, so that they are tested on x86-64 too.
add_library(cuda_emulator_portable STATIC src/fiber.cpp)
target_link_libraries(cuda_emulator_portable PUBLIC cuda_emulator_core)
target_compile_definitions(cuda_emulator_portable PRIVATE CUDA_EMULATOR_PORTABLE_FIBERS)

add_library(cuda_emulator_test_cases OBJECT
  tests/algorithm_test.cpp tests/graph_test.cpp tests/kernel_test.cpp tests/pager_test.cpp
  tests/rules_test.cpp tests/runtime_test.cpp)
target_link_libraries(cuda_emulator_test_cases PUBLIC cuda_emulator_core GTest::gtest_main)

foreach(emulator cuda_emulator cuda_emulator_portable)
  add_executable(${emulator}_test)
  target_link_libraries(${emulator}_test PRIVATE cuda_emulator_test_cases ${emulator})
  add_test(NAME ${emulator} COMMAND ${emulator}_test)
endforeach()
