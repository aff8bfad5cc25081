find_package(nlohmann_json 3.10 REQUIRED)

densefold_sources(sources .)
add_library(densefold_preprocess OBJECT ${sources})
target_link_libraries(densefold_preprocess PRIVATE
  densefold::lib::deflate densefold::lib::hdf5 densefold::lib::zip nlohmann_json::nlohmann_json)
densefold_optimise_less(densefold_preprocess)
target_sources(densefold_io PRIVATE $<TARGET_OBJECTS:densefold_preprocess>)
