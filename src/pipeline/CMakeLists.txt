# The pipeline is a part of densefold::io, whose internals it uses.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(densefold_io PRIVATE ${sources})

if(DENSEFOLD_CLI)
  add_subdirectory(preprocess)
  add_subdirectory(replay)
else()
  # io::filter_boxes is public, and so does not depend on the command being built.
  add_library(densefold_boxes OBJECT preprocess/box_filter.cpp preprocess/box_table.cpp)
  target_sources(densefold_io PRIVATE $<TARGET_OBJECTS:densefold_boxes>)
endif()
