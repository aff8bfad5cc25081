add_executable(cli_test
  fold_test.cpp
  formats_test.cpp
  program.cpp
  replay_test.cpp
  streaming_test.cpp
  tensors_test.cpp
  usage_test.cpp)
target_link_libraries(cli_test PRIVATE densefold densefold_test_support nlohmann_json::nlohmann_json)
set_source_files_properties(program.cpp PROPERTIES
  COMPILE_DEFINITIONS DENSEFOLD_PROGRAM_DIR="$<TARGET_FILE_DIR:densefold_cli>")
add_dependencies(cli_test densefold_cli densefold_demo densefold_quickstart densefold_streams)
add_test(NAME cli COMMAND cli_test)
densefold_test_cases(cli_test)
