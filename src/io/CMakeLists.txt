find_package(PNG 1.6 REQUIRED)

add_library(densefold_io
  block_source.cpp
  flaws.cpp
  formats.cpp
  input_file.cpp
  read.cpp
  reader.cpp
  window_reader.cpp

  formats/aedat2.cpp
  formats/aedat3.cpp
  formats/aedat_header.cpp
  formats/atis_bin.cpp
  formats/dat.cpp
  formats/event_stream.cpp
  formats/evt21.cpp
  formats/npy.cpp
  formats/npy_array.cpp
  formats/prophesee_header.cpp
  formats/raw.cpp
  formats/raw_camera.cpp
  formats/text.cpp
  formats/text_fields.cpp
  formats/text_layout.cpp

  tables/column_names.cpp
  tables/column_values.cpp
  tables/table_source.cpp

  csv.cpp
  npy.cpp
  output_file.cpp
  picture.cpp
  png.cpp)
target_link_libraries(densefold_io PUBLIC densefold PRIVATE PNG::PNG)
densefold_public_library(densefold_io io)
