find_package(benchmark REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(densefold_bench
  dispatch.cpp
  event_streams.cpp
  events.cpp
  fold.cpp
  harness.cpp
  main.cpp
  memory_floor.cpp
  ratio_table.cpp)
target_link_libraries(densefold_bench PRIVATE
  densefold_io densefold_scene benchmark::benchmark nlohmann_json::nlohmann_json)
target_compile_definitions(densefold_bench PRIVATE
  DENSEFOLD_DEFAULT_DATA_DIR="${PROJECT_SOURCE_DIR}/../shared/data")
