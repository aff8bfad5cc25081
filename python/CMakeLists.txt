# The module keeps to the stable ABI only if scikit-build-core is asked for such a wheel.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 3 CONFIG REQUIRED)

densefold_sources(sources src)
list(FILTER sources EXCLUDE REGEX cuda_access.cpp$)
# With a domain of its own it shares no state with other modules, whose C++ runtime may differ.
nanobind_add_module(densefold_python NB_STATIC STABLE_ABI NB_DOMAIN densefold NOMINSIZE
  NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(densefold_python PRIVATE densefold_io)
if(DENSEFOLD_HAS_CUDA)
  target_sources(densefold_python PRIVATE src/cuda_access.cpp)
  target_include_directories(densefold_python PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(densefold_python PRIVATE CUDA::toolkit)
else()
  target_sources(densefold_python PRIVATE src/no_cuda_access.cpp)
endif()
# Another module in the process may have its own CUDA runtime, C++ runtime or densefold.
set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
file(CONFIGURE OUTPUT ${exports} CONTENT "{ global: PyInit__core; local: *; };\n")
target_link_options(densefold_python PRIVATE LINKER:--version-script=${exports})

# Makes `folder` one for PYTHONPATH: `module` beside links to the Python source.
function(densefold_python_package module folder)
  set_target_properties(${module} PROPERTIES
    OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${folder}/densefold)
  # bundle.cmake.in says why there must be no RUNPATH.
  target_link_options(${module} PRIVATE LINKER:--disable-new-dtags)
  file(MAKE_DIRECTORY ${folder}/densefold)
  file(GLOB entries CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/densefold/*)
  foreach(entry IN LISTS entries)
    cmake_path(GET entry FILENAME name)
    if(NOT name STREQUAL "__pycache__")
      file(CREATE_LINK ${entry} ${folder}/densefold/${name} SYMBOLIC)
    endif()
  endforeach()
endfunction()
densefold_python_package(densefold_python ${CMAKE_CURRENT_BINARY_DIR})
# As in a wheel, the command in the package is its runner.
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin ${CMAKE_CURRENT_BINARY_DIR}/densefold/bin SYMBOLIC)

add_custom_target(densefold_python_stubs
  COMMENT "Writing the stubs of densefold._core"
  COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR}
    ${Python_EXECUTABLE} -m nanobind.stubgen --quiet --recursive --module densefold._core
    --pattern-file ${CMAKE_CURRENT_SOURCE_DIR}/stub-patterns.txt
    --output-dir ${CMAKE_CURRENT_SOURCE_DIR}/densefold
  DEPENDS densefold_python)

# `cmake --install --component python` lays out what a wheel holds.
cmake_path(GET Python_EXECUTABLE PARENT_PATH python_programs)
find_program(PATCHELF patchelf HINTS ${python_programs})
if(NOT PATCHELF)
  set(PATCHELF patchelf)
endif()
set(only_for_python COMPONENT python EXCLUDE_FROM_ALL)
if(SKBUILD)
  install(PROGRAMS scripts/command.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME densefold
    ${only_for_python})
else()
  install(DIRECTORY densefold DESTINATION . ${only_for_python} PATTERN __pycache__ EXCLUDE)
endif()
install(TARGETS densefold_python DESTINATION densefold ${only_for_python})
install(TARGETS densefold_cli DESTINATION densefold/bin ${only_for_python})
include(licenses.cmake)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS bundle.cmake.in)
file(READ bundle.cmake.in bundle)
string(CONFIGURE "${bundle}" bundle @ONLY)
install(CODE "${bundle}" ${only_for_python})
