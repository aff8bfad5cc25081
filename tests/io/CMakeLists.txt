find_package(PNG REQUIRED)

densefold_sources(sources .)
add_executable(io_test ${sources})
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
