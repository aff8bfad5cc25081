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

add_library(densefold_io
  block_source.cpp
  event_keeper.cpp
  event_source.cpp
  flaws.cpp
  formats.cpp
  frame_decompressor.cpp
  input_file.cpp
  read.cpp
  reader.cpp
  shifted_source.cpp
  time_index.cpp
  window_lists.cpp
  window_reader.cpp
  zip_archive.cpp

  formats/aedat2.cpp
  formats/aedat3.cpp
  formats/aedat4.cpp
  formats/aedat4_buffers.cpp
  formats/aedat4_streams.cpp
  formats/aedat_header.cpp
  formats/atis_bin.cpp
  formats/dat.cpp
  formats/event_stream.cpp
  formats/evt21.cpp
  formats/npy.cpp
  formats/npy_array.cpp
  formats/npz.cpp
  formats/prophesee_header.cpp
  formats/raw.cpp
  formats/raw_camera.cpp
  formats/text.cpp
  formats/text_fields.cpp
  formats/text_layout.cpp
  formats/text_pieces.cpp
  formats/text_rows.cpp
  formats/text_table.cpp

  hdf5/column.cpp
  hdf5/dataset.cpp
  hdf5/ecf.cpp
  hdf5/event_place.cpp
  hdf5/filters.cpp
  hdf5/layout.cpp
  hdf5/library.cpp
  hdf5/milestones.cpp
  hdf5/new_file.cpp
  hdf5/node.cpp
  hdf5/number_table.cpp
  hdf5/output.cpp
  hdf5/row_window.cpp
  hdf5/scale_offset.cpp
  hdf5/source.cpp
  hdf5/writer.cpp

  hdf5/format/attributes.cpp
  hdf5/format/btree.cpp
  hdf5/format/chunk_index.cpp
  hdf5/format/cursor.cpp
  hdf5/format/elements.cpp
  hdf5/format/entry_arrays.cpp
  hdf5/format/file.cpp
  hdf5/format/heaps.cpp
  hdf5/format/links.cpp
  hdf5/format/object_header.cpp

  tables/column_names.cpp
  tables/column_values.cpp
  tables/number_table.cpp
  tables/record_loader.cpp
  tables/stored_records.cpp
  tables/stored_values.cpp
  tables/table_source.cpp

  csv.cpp
  evt_encoder.cpp
  npy.cpp
  output_file.cpp
  picture.cpp
  png.cpp
  raw_writer.cpp)
target_link_libraries(densefold_io PUBLIC densefold PRIVATE ${densefold_io_libraries})
target_include_directories(densefold_io SYSTEM PRIVATE
  ${densefold_fast_float_INCLUDE_DIR} ${densefold_flatbuffers_INCLUDE_DIR})
densefold_public_library(densefold_io io)
