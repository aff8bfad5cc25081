densefold_sources(sources .)
add_executable(pipeline_test ${sources})
target_link_libraries(pipeline_test PRIVATE densefold_io densefold_scene densefold_test_support)
if(DENSEFOLD_SANITIZE MATCHES thread)
  # These are the slowest, and have the threads of the other cases that seek.
  set(filter --gtest_filter=-*.gives_the_same_tensors_where_it_cannot*:*.ends_after_the_window_in*)
endif()
add_test(NAME pipeline COMMAND pipeline_test ${filter})
densefold_test_cases(pipeline_test)
