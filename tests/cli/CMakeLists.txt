densefold_sources(sources .)
add_executable(cli_test ${sources})
# No backend is wrong or fails on request, so the parts of `densefold bench` are also called directly.
target_link_libraries(cli_test PRIVATE densefold_cli_bench densefold_test_support)
set_source_files_properties(program.cpp PROPERTIES
  COMPILE_DEFINITIONS DENSEFOLD_PROGRAM_DIR="$<TARGET_FILE_DIR:densefold_cli>")
add_dependencies(cli_test densefold_cli densefold_demo densefold_quickstart)
if(DENSEFOLD_SANITIZE)
  # It runs every workload twice, and is by far the slowest.
  set(filter --gtest_filter=-bench_command.all_has_every_representation*)
endif()
add_test(NAME cli COMMAND cli_test ${filter})
densefold_test_cases(cli_test)
