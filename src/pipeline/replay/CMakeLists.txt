find_package(nlohmann_json 3.10 REQUIRED)

densefold_sources(sources .)
add_library(densefold_replay OBJECT ${sources})
target_link_libraries(densefold_replay PRIVATE nlohmann_json::nlohmann_json)
# Optimise less, to compile sooner: most of that time goes on the JSON parser.
if(DENSEFOLD_SANITIZE)
  target_compile_options(densefold_replay PRIVATE -O0)
elseif(CMAKE_CXX_FLAGS_RELEASE MATCHES -O3)
  target_compile_options(densefold_replay PRIVATE $<$<CONFIG:Release>:-O1>)
endif()
target_sources(densefold_io PRIVATE $<TARGET_OBJECTS:densefold_replay>)
