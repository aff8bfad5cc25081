# For the demo, the tests and the benchmarks, `densefold bench` too. Not installed.
add_library(densefold_scene STATIC EXCLUDE_FROM_ALL laps.cpp scene.cpp workloads.cpp)
target_link_libraries(densefold_scene PUBLIC densefold)
