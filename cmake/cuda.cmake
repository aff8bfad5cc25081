target_sources(densefold PRIVATE ${PROJECT_SOURCE_DIR}/src/core/no_cuda.cpp)
