find_package(PNG REQUIRED)

add_executable(io_test
  array_test.cpp
  containers_test.cpp
  decoder_test.cpp
  decode_property_test.cpp
  formats_test.cpp
  hdf5_test.cpp
  raw_writer_test.cpp
  read_test.cpp
  reader_test.cpp
  recordings_test.cpp
  records_test.cpp
  scene_test.cpp
  slice_test.cpp
  tables_test.cpp
  window_reader_test.cpp
  write_test.cpp)
target_link_libraries(io_test PRIVATE
  densefold_io densefold_scene densefold_test_support nlohmann_json::nlohmann_json PNG::PNG
  densefold::lib::hdf5 hwy::hwy)
target_compile_definitions(io_test PRIVATE HWY_WANT_AVX3_DL)
if(DENSEFOLD_SANITIZE MATCHES thread)
  # That build has only the one instruction set.
  add_test(NAME io COMMAND io_test --gtest_filter=-*/AVX*:*/SS*)
else()
  add_test(NAME io COMMAND io_test)
endif()
densefold_test_cases(io_test)
