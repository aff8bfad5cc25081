#include "cuda/runtime/gpu.hpp"

#include <algorithm>

#include "cuda/runtime/memory.hpp"

namespace densefold::detail::cuda {
namespace {

constexpr std::uint64_t default_chunk_events = std::uint64_t{1} << 24;
/// Lets kernels index a chunk with 32 bits.
constexpr std::uint64_t max_chunk_events = std::uint64_t{1} << 30;

std::uint64_t chunk_events_for(const context_options& options) {
  if (options.chunk_events == 0) return default_chunk_events;
  return std::min(options.chunk_events, max_chunk_events);
}

stream work_stream_for(const context_options& options) {
  return options.cuda_stream ? stream(static_cast<cudaStream_t>(*options.cuda_stream)) : stream();
}

void count(copy_tally& tally, std::uint64_t size_bytes) {
  ++tally.copies;
  tally.bytes += size_bytes;
}

}  // namespace

gpu::gpu(backend_settings settings, int device)
    : device_(device),
      costs_(settings.costs),
      chunk_events_(chunk_events_for(settings.options)),
      work_(work_stream_for(settings.options)) {}

void gpu::upload(void* to, const void* from, std::uint64_t size_bytes, const stream& on) {
  if (size_bytes == 0) return;
  on.copy(to, from, size_bytes);
  count(costs_.to_device, size_bytes);
}

void gpu::download(void* to, const void* from, std::uint64_t size_bytes) {
  if (size_bytes == 0) return;
  work_.copy(to, from, size_bytes);
  count(costs_.to_host, size_bytes);
}

void* device_scratch::reserve_bytes(std::uint64_t size_bytes, gpu& owner) {
  if (size_bytes > storage_.size_bytes()) {
    storage_ = {};
    storage_ = allocate(size_bytes, memory_kind::device, owner.device());
    ++owner.costs().allocations;
  }
  // An operation of many pushes reserves the same bytes many times.
  if (counted_in_operation_ != owner.operation_number()) counted_bytes_ = 0;
  counted_in_operation_ = owner.operation_number();
  if (size_bytes > counted_bytes_) {
    owner.costs().scratch_bytes += size_bytes - counted_bytes_;
    counted_bytes_ = size_bytes;
  }
  return storage_.data();
}

}  // namespace densefold::detail::cuda
