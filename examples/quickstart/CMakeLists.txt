cmake_minimum_required(VERSION 3.22)
project(quickstart LANGUAGES CXX)

find_package(densefold REQUIRED)

add_executable(quickstart quickstart.cpp)
target_link_libraries(quickstart PRIVATE densefold::densefold)
