find_package(hwy 1.0 CONFIG REQUIRED)
find_package(Threads REQUIRED)

# All of the library but the CUDA backend, which the tests replace with an emulated one.
add_library(densefold_host OBJECT
  core/auto_backend.cpp
  core/cancellation.cpp
  core/context.cpp
  core/dispatcher.cpp
  core/host_finish.cpp
  core/host_memory.cpp
  core/host_mirror.cpp
  core/host_survey.cpp
  core/memory_guard.cpp
  core/names.cpp
  core/noop_backend.cpp
  core/shared_memory.cpp
  core/spare_blocks.cpp
  core/tensor.cpp
  core/thread_count.cpp
  core/thread_pool.cpp

  bitmap/batch.cpp
  bitmap/bits.cpp
  bitmap/fold.cpp
  bitmap/model.cpp
  bitmap/prompt.cpp
  bitmap/rows.cpp
  bitmap/view.cpp

  events/batch.cpp
  events/bina_rep.cpp
  events/buffered_stream.cpp
  events/checked_events.cpp
  events/chunk_queue.cpp
  events/event_input.cpp
  events/event_store.cpp
  events/faults.cpp
  events/chunk_filter.cpp
  events/filter.cpp
  events/filtering.cpp
  events/frames.cpp
  events/hats.cpp
  events/hot_pixels.cpp
  events/mixed_density.cpp
  events/recipe.cpp
  events/representation.cpp
  events/sample.cpp
  events/sample_crew.cpp
  events/sensor.cpp
  events/slice_grid.cpp
  events/slicing.cpp
  events/stacked_histogram.cpp
  events/stepped_stream.cpp
  events/stream.cpp
  events/stream_driver.cpp
  events/stream_plan.cpp
  events/table.cpp
  events/time_surface.cpp
  events/tonic_slicing.cpp
  events/tore.cpp
  events/transform.cpp
  events/voxel_grid.cpp
  events/whole_array.cpp
  events/window_plan.cpp

  cpu/decode/decoder.cpp
  cpu/decode/kernels.cpp
  cpu/decode/word_decoder.cpp

  cpu/events/accumulate.cpp
  cpu/events/band_sweep.cpp
  cpu/events/cell_kernels.cpp
  cpu/events/cell_store.cpp
  cpu/events/column_block.cpp
  cpu/events/count_cells.cpp
  cpu/events/filter.cpp
  cpu/events/filter_piece.cpp
  cpu/events/latest_cells.cpp
  cpu/events/net_cells.cpp
  cpu/events/patches.cpp
  cpu/events/piece_feed.cpp
  cpu/events/recent_cells.cpp
  cpu/events/record_layout.cpp
  cpu/events/slice_runs.cpp
  cpu/events/splat.cpp
  cpu/events/stage_kernels.cpp
  cpu/events/stager.cpp
  cpu/events/stream_steps.cpp
  cpu/events/time_shares.cpp
  cpu/events/weighted_cells.cpp

  reference/accumulate.cpp
  reference/backend.cpp
  reference/fold.cpp
  reference/ordered.cpp

  cpu/backend.cpp
  cpu/fold/engine.cpp
  cpu/fold/kernels.cpp
  cpu/fold/model.cpp)
target_link_libraries(densefold_host PUBLIC hwy::hwy Threads::Threads ${CMAKE_DL_LIBS})
# Older versions of Highway leave out their best AVX-512 target unless it is asked for.
target_compile_definitions(densefold_host PUBLIC HWY_WANT_AVX3_DL)
# Each of these includes itself once for every instruction set.
set_source_files_properties(
  cpu/decode/kernels.cpp cpu/events/cell_kernels.cpp cpu/events/stage_kernels.cpp cpu/fold/kernels.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(densefold_host PRIVATE DENSEFOLD_VERSION="${PROJECT_VERSION}")

include(remote/sources.cmake)

add_library(densefold $<TARGET_OBJECTS:densefold_host>)
target_link_libraries(densefold PRIVATE hwy::hwy Threads::Threads ${CMAKE_DL_LIBS})
densefold_public_library(densefold densefold)
