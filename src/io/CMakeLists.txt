add_library(densefold_io
  evt2.cpp
  evt3.cpp
  input_file.cpp
  prophesee_header.cpp
  raw.cpp
  raw_camera.cpp
  read.cpp)
target_link_libraries(densefold_io PUBLIC densefold)
densefold_public_library(densefold_io io)
