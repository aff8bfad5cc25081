find_package(nlohmann_json 3.10 REQUIRED)

densefold_sources(sources .)
add_library(densefold_replay OBJECT ${sources})
target_link_libraries(densefold_replay PRIVATE nlohmann_json::nlohmann_json)
densefold_optimise_less(densefold_replay)
target_sources(densefold_io PRIVATE $<TARGET_OBJECTS:densefold_replay>)
