# A project that takes densefold as source, and sets nothing else. scripts/check-fetched builds it.
cmake_minimum_required(VERSION 3.22)
project(densefold_fetch_test LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(densefold SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
FetchContent_MakeAvailable(densefold)

add_executable(uses_io ../installed/uses_io.cpp)
target_link_libraries(uses_io PRIVATE densefold::io)
install(FILES CMakeLists.txt DESTINATION own)
