find_package(PNG 1.6 REQUIRED)

add_library(densefold_io
  evt2.cpp
  evt3.cpp
  input_file.cpp
  prophesee_header.cpp
  raw.cpp
  raw_camera.cpp
  read.cpp

  npy.cpp
  output_file.cpp
  picture.cpp
  png.cpp)
target_link_libraries(densefold_io PUBLIC densefold PRIVATE PNG::PNG)
densefold_public_library(densefold_io io)
