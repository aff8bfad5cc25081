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

densefold_sources(sources .)
add_library(densefold_io ${sources})
target_link_libraries(densefold_io PUBLIC densefold PRIVATE ${densefold_io_libraries})
target_include_directories(densefold_io SYSTEM PRIVATE
  ${densefold_fast_float_INCLUDE_DIR} ${densefold_flatbuffers_INCLUDE_DIR})
# Smaller unity groups than elsewhere, so that an edit to one reader rebuilds quickly.
set_target_properties(densefold_io PROPERTIES UNITY_BUILD_BATCH_SIZE 4)
densefold_public_library(densefold_io io)
