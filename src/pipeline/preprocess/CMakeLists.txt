find_package(nlohmann_json 3.10 REQUIRED)

densefold_sources(sources .)
add_library(densefold_preprocess OBJECT ${sources})
target_link_libraries(densefold_preprocess PRIVATE
  densefold::lib::deflate densefold::lib::hdf5 densefold::lib::zip nlohmann_json::nlohmann_json)
# Optimise less, to compile sooner: the hot loops are all in the code that this calls.
if(DENSEFOLD_SANITIZE)
  target_compile_options(densefold_preprocess PRIVATE -O0)
elseif(CMAKE_CXX_FLAGS_RELEASE MATCHES -O3)
  target_compile_options(densefold_preprocess PRIVATE $<$<CONFIG:Release>:-O1>)
endif()
target_sources(densefold_io PRIVATE $<TARGET_OBJECTS:densefold_preprocess>)
