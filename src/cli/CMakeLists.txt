find_package(CLI11 2.1 REQUIRED)
find_package(GIF 5.1 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

# How `densefold bench` measures and reports, which its tests and the developers' benchmarks share.
densefold_sources(bench_sources bench)
add_library(densefold_cli_bench STATIC ${bench_sources} messages.cpp)
target_link_libraries(densefold_cli_bench PUBLIC
  densefold_io densefold_scene nlohmann_json::nlohmann_json)

# Drawing a video's frames is all that the command itself does in hot loops.
densefold_sources(sources video)
add_library(densefold_cli_video STATIC ${sources})
target_link_libraries(densefold_cli_video PRIVATE densefold_io GIF::GIF)

densefold_sources(sources commands flags)
add_executable(densefold_cli ${sources} main.cpp terminal.cpp)
densefold_optimise_less(densefold_cli)
target_link_libraries(densefold_cli PRIVATE
  densefold_cli_bench densefold_cli_video densefold::remote CLI11::CLI11)
# Parsing flags takes no time at run time, but CLI11 is slow to compile with optimisation.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
if(DENSEFOLD_SANITIZE)
  densefold_optimise_less(densefold_cli_bench)
  densefold_optimise_less(densefold_cli_video)
endif()

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(densefold_cli PROPERTIES OUTPUT_NAME densefold)
if(BUILD_SHARED_LIBS)
  set_target_properties(densefold_cli densefold_io densefold_io_lite PROPERTIES
    INSTALL_RPATH "$ORIGIN;$ORIGIN/${bin_to_lib}")
endif()
if(DENSEFOLD_INSTALL)
  install(TARGETS densefold_cli)
endif()
