if(BUILD_SHARED_LIBS)
  message(FATAL_ERROR "The tests reach the library's internals: build them with BUILD_SHARED_LIBS=OFF")
endif()

find_package(GTest REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(nlohmann_json REQUIRED)

include_directories(${CMAKE_CURRENT_SOURCE_DIR})
# Tests take longer to compile than to run, and most of that is their headers.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
add_compile_options("$<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:-O1>")

add_library(densefold_test_support OBJECT
  events/oracle.cpp
  events/streams.cpp
  support/allocation_counter.cpp
  support/backends.cpp
  support/data.cpp)
target_link_libraries(densefold_test_support PUBLIC GTest::gtest_main)
target_compile_definitions(densefold_test_support PRIVATE
  DENSEFOLD_DEFAULT_DATA_DIR="${PROJECT_SOURCE_DIR}/../shared/data")
if(DENSEFOLD_SANITIZE MATCHES thread)
  target_link_options(densefold_test_support INTERFACE LINKER:--wrap=posix_memalign)
endif()

# What every backend must pass. Each program that links these says which backends it has.
densefold_sources(bitmap_cases bitmap)
file(GLOB event_cases CONFIGURE_DEPENDS events/*.cpp)
list(FILTER event_cases EXCLUDE REGEX "/(oracle|streams).cpp$")
add_library(densefold_conformance OBJECT ${bitmap_cases} ${event_cases})
set_target_properties(densefold_conformance PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${bitmap_cases} PROPERTIES UNITY_GROUP bitmap)
set_source_files_properties(${event_cases} PROPERTIES UNITY_GROUP events)
target_link_libraries(densefold_conformance PUBLIC
  GTest::gtest nlohmann_json::nlohmann_json)

add_executable(conformance_test support/native_backends.cpp)
target_link_libraries(conformance_test PRIVATE
  densefold_conformance densefold_test_support densefold::remote hwy::hwy)
target_compile_definitions(conformance_test PRIVATE HWY_WANT_AVX3_DL)
if(DENSEFOLD_SANITIZE MATCHES thread)
  # One thread cannot race. The slowest case is left to the backend with the most threads.
  set(conformance_filter
    --gtest_filter=-*/reference:*/cpu_SCALAR:*/cpu_EMU128:*.hot_pixels_are*/unix:*.hot_pixels_are*/cpu_2_threads)
elseif(DENSEFOLD_SANITIZE)
  # A runner is the server that `unix` already is, and under a sanitizer each is slow to start.
  # Threads divide the work alike on every instruction set.
  set(conformance_filter --gtest_filter=-*/runner:*/cpu_SSE4_3_threads:*/cpu_AVX3_3_threads)
endif()
add_test(NAME conformance COMMAND conformance_test ${conformance_filter})

# What does not depend on the backend.
densefold_sources(sources base dispatch events/plan events/representations events/stream)
add_executable(core_test ${sources})
target_link_libraries(core_test PRIVATE densefold_test_support densefold)
set(left_out long_streams.*)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  # qemu-user aborts when the fork of a threaded process starts a thread.
  string(APPEND left_out :threaded_events.a_forked_child*)
endif()
add_test(NAME core COMMAND core_test --gtest_filter=-${left_out})
# Four billion events would take minutes under a sanitizer.
add_test(NAME long_streams COMMAND core_test --gtest_filter=long_streams.*)
set_tests_properties(long_streams PROPERTIES LABELS optimised_only)

densefold_test_cases(densefold_conformance)
if(NOT DENSEFOLD_SANITIZE MATCHES thread)
  densefold_test_cases(core_test)
endif()

if(DENSEFOLD_IO)
  add_subdirectory(io)
  add_subdirectory(pipeline)
  add_test(NAME control_loop COMMAND densefold_control_loop)
  set_tests_properties(control_loop PROPERTIES
    PASS_REGULAR_EXPRESSION "starts 100 pixels.*After 99 frames it is [0-5] pixels")
endif()
if(DENSEFOLD_CLI)
  add_subdirectory(cli)
  # The command beside these programs is their runner.
  add_dependencies(conformance_test densefold_cli)
  add_dependencies(core_test densefold_cli)
  target_compile_definitions(conformance_test PRIVATE DENSEFOLD_HAS_COMMAND)
endif()

# Links `program` again, with the emulator in place of the CUDA runtime. The rest are libraries.
function(add_stand_in program name)
  add_executable(${program}_stand_in EXCLUDE_FROM_ALL $<TARGET_OBJECTS:${program}>)
  target_link_libraries(${program}_stand_in PRIVATE ${ARGN} densefold_emulated)
  set_target_properties(${program}_stand_in PROPERTIES
    LINKER_LANGUAGE CXX
    OUTPUT_NAME ${name}
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rehearsal)
  add_dependencies(${program}_stand_in ${program})
endfunction()

add_subdirectory(remote)
add_subdirectory(cuda)
if(DENSEFOLD_CLI AND TARGET densefold_emulated)
  find_package(PNG REQUIRED)
  find_package(GIF REQUIRED)
  add_stand_in(densefold_cli densefold $<TARGET_FILE:densefold_cli_bench> $<TARGET_FILE:densefold_cli_video>
    $<TARGET_FILE:densefold_io> $<TARGET_FILE:densefold_scene> ${densefold_io_libraries} GIF::GIF)
  if(NOT DENSEFOLD_SANITIZE)
    add_dependencies(cli_test densefold_cli_stand_in)
    set_property(SOURCE cli/program.cpp DIRECTORY cli APPEND PROPERTY
      COMPILE_DEFINITIONS DENSEFOLD_EMULATED_COMMAND="$<TARGET_FILE:densefold_cli_stand_in>")
    add_subdirectory(manual)
  endif()
endif()
if(DENSEFOLD_PYTHON)
  add_subdirectory(python)
endif()
if(TARGET densefold_python_emulated)
  add_subdirectory(gpu_check)
endif()
