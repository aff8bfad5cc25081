# The pipeline is a part of densefold::io, whose internals it uses.
set(common_sources checks.cpp managed_blocks.cpp recording_feed.cpp window_reader.cpp)
target_sources(densefold_io_common PRIVATE ${common_sources})
if(NOT TARGET densefold_io)
  return()
endif()
file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${common_sources})
target_sources(densefold_io PRIVATE ${sources})

if(DENSEFOLD_CLI)
  add_subdirectory(preprocess)
  add_subdirectory(replay)
endif()
