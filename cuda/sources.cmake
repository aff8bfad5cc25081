# The tests build these a second time, against the emulator.

set(densefold_cuda_host_sources
  backend.cpp
  bitmap/fold.cpp
  bitmap/plan.cpp
  bitmap/staging.cpp
  events/conveyor.cpp
  events/feed.cpp
  events/outlet.cpp
  events/plane_ring.cpp
  events/stepper.cpp
  events/survey.cpp
  events/sweep.cpp
  runtime/allocator.cpp
  runtime/block_cache.cpp
  runtime/device_pool.cpp
  runtime/driver.cpp
  runtime/driver_api.cpp
  runtime/gpu.cpp
  runtime/host_access.cpp
  runtime/memory.cpp
  runtime/paging.cpp
  runtime/pinned_ring.cpp
  runtime/residence.cpp
  runtime/status.cpp
  runtime/stream.cpp
  runtime/workspace.cpp
  whole/worker.cpp)

set(densefold_cuda_kernel_sources
  bitmap/fold_kernels.cu
  bitmap/highest_bit_kernel.cu
  bitmap/unfold_kernel.cu
  events/decode_kernels.cu
  events/finish_kernels.cu
  events/scatter_kernels.cu
  events/survey_kernels.cu
  runtime/kernel_code.cu
  whole/filter_kernels.cu
  whole/finisher_kernels.cu
  whole/patch_kernels.cu
  whole/splat_kernel.cu)

list(TRANSFORM densefold_cuda_host_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
list(TRANSFORM densefold_cuda_kernel_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
