include(${PROJECT_SOURCE_DIR}/cmake/io-libraries.cmake)
if(densefold_io_missing)
  list(JOIN densefold_io_missing ", " missing)
  message(FATAL_ERROR "densefold::io needs libraries that are missing: ${missing}. \
scripts/prerequisites.sh names Debian's packages, and environment.yml conda's. \
-DDENSEFOLD_IO=OFF -DDENSEFOLD_CLI=OFF builds the core without them.")
endif()
set(densefold_io_libraries ${densefold_io_libraries} PARENT_SCOPE)
if(PROJECT_IS_TOP_LEVEL AND NOT BUILD_SHARED_LIBS)
  include(${PROJECT_SOURCE_DIR}/cmake/static-hdf5.cmake)
endif()

# What needs no other library goes into both densefold::io and densefold::io_lite.
densefold_sources(sources read write)
list(FILTER sources EXCLUDE REGEX /lite_formats.cpp$)
set(needs_a_library
  "/src/io/(read/(aedat/aedat4|compressed/|hdf5/|matlab/|ros/)|write/(canvas|hdf5|png))")
set(common_sources ${sources})
list(FILTER common_sources EXCLUDE REGEX ${needs_a_library})
list(FILTER sources INCLUDE REGEX ${needs_a_library})
add_library(densefold_io_common OBJECT ${common_sources})
target_include_directories(densefold_io_common SYSTEM PRIVATE ${densefold_fast_float_INCLUDE_DIR})

add_library(densefold_io_lite read/lite_formats.cpp $<TARGET_OBJECTS:densefold_io_common>)
target_link_libraries(densefold_io_lite PUBLIC densefold)
densefold_public_library(densefold_io_lite io_lite)

add_library(densefold_io ${sources} $<TARGET_OBJECTS:densefold_io_common>)
target_link_libraries(densefold_io PUBLIC densefold PRIVATE ${densefold_io_libraries})
target_include_directories(densefold_io SYSTEM PRIVATE ${densefold_flatbuffers_INCLUDE_DIR})
densefold_public_library(densefold_io io)
