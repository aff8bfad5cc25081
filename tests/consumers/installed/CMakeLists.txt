# Built by scripts/check-install, against an installed copy.
cmake_minimum_required(VERSION 3.22)
project(densefold_install_test LANGUAGES CXX)

# Before 1.0, another minor version will not do.
find_package(densefold 0.1 QUIET)
if(densefold_FOUND)
  message(FATAL_ERROR "A project that asks for 0.1 was given ${densefold_VERSION}")
endif()
find_package(densefold 0.2 REQUIRED COMPONENTS io io_lite remote)

add_executable(uses_io uses_io.cpp)
target_link_libraries(uses_io PRIVATE densefold::io)
target_compile_options(uses_io PRIVATE -Wall -Wextra -Wpedantic -Werror)

add_executable(reads_raw reads_raw.cpp)
target_link_libraries(reads_raw PRIVATE densefold::io_lite)
math(EXPR version
  "${densefold_VERSION_MAJOR} * 10000 + ${densefold_VERSION_MINOR} * 100 + ${densefold_VERSION_PATCH}")
target_compile_definitions(reads_raw PRIVATE PACKAGE_VERSION=${version})

add_executable(only_folds only_folds.cpp)
target_link_libraries(only_folds PRIVATE densefold::densefold)

# The server is in densefold::remote, but a program that names only the core must build too.
add_library(serves OBJECT serves.cpp)
target_link_libraries(serves PRIVATE densefold::remote)
foreach(library remote densefold)
  add_executable(serves_with_${library} $<TARGET_OBJECTS:serves>)
  target_link_libraries(serves_with_${library} PRIVATE densefold::${library})
endforeach()
