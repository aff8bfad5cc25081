# For the demo, the tests and the benchmarks. Not installed.
add_library(densefold_scene STATIC EXCLUDE_FROM_ALL laps.cpp scene.cpp)
target_link_libraries(densefold_scene PUBLIC densefold)
