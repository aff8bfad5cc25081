find_package(PNG REQUIRED)

add_executable(io_test
  decoder_test.cpp
  decode_property_test.cpp
  read_test.cpp
  reader_test.cpp
  recordings_test.cpp
  scene_test.cpp
  window_reader_test.cpp
  write_test.cpp)
target_link_libraries(io_test PRIVATE
  densefold_io densefold_scene densefold_test_support nlohmann_json::nlohmann_json PNG::PNG
  hwy::hwy)
target_compile_definitions(io_test PRIVATE HWY_WANT_AVX3_DL)
add_test(NAME io COMMAND io_test)
densefold_test_cases(io_test)
