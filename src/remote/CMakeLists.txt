# The protocol and the client are in densefold::densefold, since DENSEFOLD_BACKEND can send any
# program to a server.
densefold_sources(sources protocol client)
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h)
if(TOMLPLUSPLUS_INCLUDE_DIR)
  list(FILTER sources EXCLUDE REGEX /no_manifest.cpp$)
  target_include_directories(densefold_host SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
  # Manifests are tiny, and optimising their parser takes long.
  set_source_files_properties(client/manifest.cpp TARGET_DIRECTORY densefold_host
    PROPERTIES COMPILE_OPTIONS -O0)
else()
  message(STATUS "densefold: building without toml++, and so without runners' manifests")
  list(FILTER sources EXCLUDE REGEX /manifest.cpp$)
endif()
target_sources(densefold_host PRIVATE ${sources})

# The server is densefold::remote. The tests' emulated library takes these objects too.
densefold_sources(sources server)
add_library(densefold_server OBJECT ${sources})

if(BUILD_SHARED_LIBS)
  # The server calls internals that libdensefold.so hides, so it must be inside that library.
  target_sources(densefold PRIVATE $<TARGET_OBJECTS:densefold_server>)
  add_library(densefold_remote INTERFACE)
else()
  add_library(densefold_remote STATIC $<TARGET_OBJECTS:densefold_server>)
  # A program may use densefold::server and name only densefold::densefold. The linker takes nothing
  # from this archive for a program that does not use it.
  target_link_libraries(densefold INTERFACE densefold_remote)
endif()
target_link_libraries(densefold_remote INTERFACE densefold)
add_library(densefold::remote ALIAS densefold_remote)
set_target_properties(densefold_remote PROPERTIES EXPORT_NAME remote)
# Targets that link each other must be in one export set.
if(DENSEFOLD_INSTALL)
  install(TARGETS densefold_remote EXPORT densefold)
endif()
