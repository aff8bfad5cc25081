# The manual's C++ samples, as they stand there. tests/python/test_manual.py has the others.

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
add_custom_command(OUTPUT samples.stamp
  COMMAND awk -f ${CMAKE_CURRENT_SOURCE_DIR}/extract.awk ${pages}
  COMMAND ${CMAKE_COMMAND} -E touch samples.stamp
  DEPENDS extract.awk ${pages})

# Those for a GPU run on the emulator.
add_executable(manual_test samples_test.cpp samples.stamp)
set_source_files_properties(samples_test.cpp PROPERTIES
  OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/samples.stamp SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(manual_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(manual_test densefold_io densefold_cli)
find_package(PNG REQUIRED)
target_link_libraries(manual_test PRIVATE
  $<TARGET_FILE:densefold_io> densefold_test_support densefold_emulated ${densefold_io_libraries})
add_test(NAME manual COMMAND manual_test)
