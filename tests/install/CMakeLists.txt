# Built by scripts/check-install, against an installed copy.
cmake_minimum_required(VERSION 3.22)
project(densefold_install_test LANGUAGES CXX)

find_package(densefold 0.1 REQUIRED COMPONENTS io remote)

add_executable(uses_io uses_io.cpp)
target_link_libraries(uses_io PRIVATE densefold::io)
target_compile_options(uses_io PRIVATE -Wall -Wextra -Wpedantic -Werror)

add_executable(only_folds only_folds.cpp)
target_link_libraries(only_folds PRIVATE densefold::densefold)

# The server is in densefold::remote, but a program that names only the core must build too.
add_library(serves OBJECT serves.cpp)
target_link_libraries(serves PRIVATE densefold::remote)
foreach(library remote densefold)
  add_executable(serves_with_${library} $<TARGET_OBJECTS:serves>)
  target_link_libraries(serves_with_${library} PRIVATE densefold::${library})
endforeach()

if(NOT CHECK_HEADERS)
  return()
endif()

# Each public header compiles alone, and without the CUDA toolkit.
get_target_property(include_dir densefold::densefold INTERFACE_INCLUDE_DIRECTORIES)
list(GET include_dir 0 include_dir)
file(GLOB_RECURSE headers RELATIVE ${include_dir} ${include_dir}/densefold/*.hpp)
foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT ${header}.cpp CONTENT "#include <${header}>\n")
  target_sources(uses_io PRIVATE ${PROJECT_BINARY_DIR}/${header}.cpp)
endforeach()
