cmake_minimum_required(VERSION 3.22)
project(thrust_example LANGUAGES CXX CUDA)

find_package(densefold REQUIRED)

add_executable(thrust_example voxel_grid.cu)
target_link_libraries(thrust_example PRIVATE densefold::densefold)
