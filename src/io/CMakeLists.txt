find_package(PNG 1.6 REQUIRED)

add_library(densefold_io
  input_file.cpp
  prophesee_header.cpp
  raw.cpp
  raw_camera.cpp
  read.cpp
  reader.cpp
  window_reader.cpp

  npy.cpp
  output_file.cpp
  picture.cpp
  png.cpp)
target_link_libraries(densefold_io PUBLIC densefold PRIVATE PNG::PNG)
densefold_public_library(densefold_io io)
