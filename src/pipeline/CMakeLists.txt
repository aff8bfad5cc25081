# The pipeline is a part of densefold::io, whose internals it uses.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(densefold_io PRIVATE ${sources})

if(DENSEFOLD_CLI)
  add_subdirectory(preprocess)
  add_subdirectory(replay)
endif()
