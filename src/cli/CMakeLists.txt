find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

densefold_sources(sources .)
add_executable(densefold_cli ${sources})
target_link_libraries(densefold_cli PRIVATE
  densefold_io densefold::remote densefold_scene CLI11::CLI11 nlohmann_json::nlohmann_json)
# Parsing flags takes no time at run time, but CLI11 is slow to compile with optimisation.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
if(DENSEFOLD_SANITIZE)
  target_compile_options(densefold_cli PRIVATE -O0)
endif()

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(densefold_cli PROPERTIES OUTPUT_NAME densefold)
if(BUILD_SHARED_LIBS)
  set_target_properties(densefold_cli densefold_io PROPERTIES
    INSTALL_RPATH "$ORIGIN;$ORIGIN/${bin_to_lib}")
endif()
install(TARGETS densefold_cli)
