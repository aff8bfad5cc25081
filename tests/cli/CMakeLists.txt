densefold_sources(sources .)
add_executable(cli_test ${sources})
# No backend is wrong or fails on request, so these parts of `densefold bench` are also called directly.
foreach(part fresh_process measurement peak_memory sweep timing)
  target_sources(cli_test PRIVATE ${PROJECT_SOURCE_DIR}/src/cli/bench/${part}.cpp)
endforeach()
target_sources(cli_test PRIVATE ${PROJECT_SOURCE_DIR}/src/cli/messages.cpp)
target_link_libraries(cli_test PRIVATE
  densefold_scene densefold_test_support nlohmann_json::nlohmann_json)
set_source_files_properties(program.cpp PROPERTIES
  COMPILE_DEFINITIONS DENSEFOLD_PROGRAM_DIR="$<TARGET_FILE_DIR:densefold_cli>")
add_dependencies(cli_test densefold_cli densefold_demo densefold_quickstart)
add_test(NAME cli COMMAND cli_test)
densefold_test_cases(cli_test)
