find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

add_executable(densefold_cli
  main.cpp

  backends.cpp
  bench.cpp
  bina_rep.cpp
  convert.cpp
  density.cpp
  fold.cpp
  frames.cpp
  hats.cpp
  histogram.cpp
  info.cpp
  preprocess.cpp
  replay.cpp
  serve.cpp
  surface.cpp
  tore.cpp
  voxel.cpp

  bench/fresh_process.cpp
  bench/json.cpp
  bench/measurement.cpp
  bench/operations.cpp
  bench/peak_memory.cpp
  bench/sweep.cpp
  bench/table.cpp
  bench/timing.cpp

  backend_choice.cpp
  cache_replay.cpp
  filter_flags.cpp
  filtered_events.cpp
  flag_names.cpp
  fold_case.cpp
  interrupt.cpp
  json_lines.cpp
  model_flags.cpp
  on_cluster.cpp
  output_path.cpp
  progress_bar.cpp
  recording_input.cpp
  tensor_choice.cpp
  tensor_flags.cpp
  tensor_job.cpp
  tensor_output.cpp
  tensor_picture.cpp
  tensor_report.cpp
  tensor_source.cpp
  trace.cpp
  values.cpp
  window_flags.cpp)
target_link_libraries(densefold_cli PRIVATE
  densefold_io densefold_scene CLI11::CLI11 nlohmann_json::nlohmann_json)
# Parsing flags is no work to run, and much to optimise.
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
