# How every target of this project is compiled.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Ten files to a translation unit compile in half the time from cold, and an edit still costs little.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
if(NOT DEFINED CMAKE_UNITY_BUILD_BATCH_SIZE)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 10)
endif()
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

# A parent project that has chosen no build type would otherwise get kernels that are many times slower.
add_compile_options("$<$<CONFIG:>:-O3;-DNDEBUG>")

include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)

# A fused multiply-add rounds differently, and window edges must be the same on every processor.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-ffp-contract=off>")
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC takes a .cpp file that is included for a header.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
endif()
# Clang warns of a deprecated call inside GCC 12's own stable_sort.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-deprecated-declarations>)
if(DENSEFOLD_WERROR AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # That is CI's build. GCC is a tenth faster if it collects no garbage in its first gigabyte.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:--param=ggc-min-heapsize=1048576>)
endif()
if(DENSEFOLD_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Werror>)
endif()

# Test cases are not instrumented, so that a compiler cache can share them between builds.
if(DENSEFOLD_SANITIZE)
  set(sanitizer_flags -g1 -fsanitize=${DENSEFOLD_SANITIZE} -fno-sanitize-recover=all)
  # Races do not depend on the instruction set. For overruns, one of each vector width is enough.
  if(DENSEFOLD_SANITIZE MATCHES thread)
    list(APPEND sanitizer_flags -O1 -DHWY_COMPILE_ONLY_STATIC)
  else()
    # -O1 would compile for longer than it saves.
    list(APPEND sanitizer_flags -Og "-DHWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL)")
  endif()
  add_compile_options("$<$<NOT:$<BOOL:$<TARGET_PROPERTY:DENSEFOLD_TEST_CASES>>>:${sanitizer_flags}>")
  add_link_options(-fsanitize=${DENSEFOLD_SANITIZE})
endif()

# Sets `result` to the .cpp files in and below the folders, which are relative to the caller's.
function(densefold_sources result)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${found} PARENT_SCOPE)
endfunction()

function(densefold_test_cases)
  set_target_properties(${ARGV} PROPERTIES DENSEFOLD_TEST_CASES ON)
endfunction()

# For code that has no hot loop, which then compiles in two thirds of the time.
function(densefold_optimise_less target)
  if(DENSEFOLD_SANITIZE)
    target_compile_options(${target} PRIVATE -O0)
  else()
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()
endfunction()

set(densefold_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/densefold)

# Makes `target` a library that users link as densefold::<exported_name>. The rest are targets of its objects.
function(densefold_public_library target exported_name)
  add_library(densefold::${exported_name} ALIAS ${target})
  target_compile_features(${target} PUBLIC cxx_std_20)
  # That does not reach a user's .cu files, and CMake before 3.25.2 does not know cuda_std_20.
  target_compile_options(${target} INTERFACE
    "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<NOT:$<BOOL:$<TARGET_PROPERTY:CUDA_STANDARD>>>>:-std=c++20>")
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${exported_name}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  if(NOT DENSEFOLD_INSTALL)
    # A parent project builds only those that it links.
    if(NOT PROJECT_IS_TOP_LEVEL)
      set_target_properties(${target} ${ARGN} PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
    return()
  endif()
  install(TARGETS ${target} EXPORT ${target})
  install(EXPORT ${target} NAMESPACE densefold:: FILE ${exported_name}-targets.cmake
    DESTINATION ${densefold_package_dir})
endfunction()
