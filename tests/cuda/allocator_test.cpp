// A context that takes its device memory from the caller's allocator.

#include <cuda_runtime_api.h>

#include <map>
#include <memory>
#include <new>

#include "cuda/callers_stream.hpp"
#include "cuda/public_calls.hpp"
#include "events/streams.hpp"
#include "support/backends.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

/// Like PyTorch's, it reuses a block at once, since its owners are all on one stream.
class caching_allocator : public device_allocator {
 public:
  explicit caching_allocator(void* cuda_stream) : cuda_stream_(cuda_stream) {}

  ~caching_allocator() override {
    EXPECT_TRUE(lent.empty());
    for (const auto& [size_bytes, data] : idle_) cudaFree(data);
  }

  void* allocate(std::uint64_t size_bytes, void* cuda_stream) override {
    EXPECT_EQ(cuda_stream, cuda_stream_);
    if (size_bytes > max_bytes && throws) throw std::bad_alloc();
    if (size_bytes > max_bytes) return nullptr;
    void* data = nullptr;
    if (const auto cached = idle_.extract(size_bytes)) {
      data = cached.mapped();
    } else {
      EXPECT_EQ(cudaMalloc(&data, size_bytes + offset), cudaSuccess);
    }
    data = static_cast<std::byte*>(data) + offset;
    lent[data] = size_bytes;
    return data;
  }

  void deallocate(void* data, std::uint64_t size_bytes, void* cuda_stream) noexcept override {
    EXPECT_EQ(cuda_stream, cuda_stream_);
    EXPECT_EQ(lent[data], size_bytes);
    lent.erase(data);
    idle_.emplace(size_bytes, static_cast<std::byte*>(data) - offset);
  }

  std::map<const void*, std::uint64_t> lent;
  std::uint64_t max_bytes = UINT64_MAX;
  bool throws = false;     ///< Past `max_bytes`, in place of returning null.
  std::size_t offset = 0;  ///< From an aligned address.

 private:
  void* cuda_stream_;
  std::multimap<std::uint64_t, void*> idle_;
};

class gpu_allocator : public backend_test {
 protected:
  const events::frame_options one_frame{.sensor = {1, 1}, .bins = 1, .memory = memory_kind::device};
};
DENSEFOLD_ON_EVERY_BACKEND(gpu_allocator);

TEST_P(gpu_allocator, gives_results_and_scratch_and_gets_them_back) {
  const callers_stream own;
  const auto source = std::make_shared<caching_allocator>(own);
  tensor counts;
  {
    context gpu = context::open("cuda", {.cuda_stream = own, .allocator = source});
    counts = frames(gpu, at_times({1, 2}), one_frame);
    std::uint64_t lent_bytes = 0;
    for (const auto& [data, size_bytes] : source->lent) lent_bytes += size_bytes;
    EXPECT_GT(lent_bytes, counts.bytes().size);
  }
  EXPECT_EQ(source->lent, (decltype(source->lent){{counts.bytes().data, counts.bytes().size}}));
  EXPECT_EQ(totals_of(copy_to(ctx(), counts, memory_kind::host)), values{2});
  counts = {};
  EXPECT_TRUE(source->lent.empty());
}

TEST_P(gpu_allocator, serves_every_call_on_every_backend) {
  for (const char* name : {"cuda", "auto", "cpu"}) {
    const auto source = std::make_shared<caching_allocator>(nullptr);
    context tested = context::open(name, {.allocator = source});
    for (const public_call& call : public_calls()) {
      storage output = tested.allocate(call.expected.size(), memory_kind::device);
      EXPECT_TRUE(source->lent.contains(output.data()));
      call.run(tested, {call.input.data(), call.input.size()}, output.bytes());
      EXPECT_TRUE(call.is_right(ctx(), output.bytes())) << call.name << " on " << name;
    }
  }
}

TEST_P(gpu_allocator, a_block_is_not_used_while_its_last_owners_work_is_queued) {
  const callers_stream own;
  context gpu = context::open(
      "cuda", {.cuda_stream = own, .allocator = std::make_shared<caching_allocator>(own)});
  const byte_vector first(4096, std::byte{1});
  const byte_vector second(4096, std::byte{2});
  storage read = ctx().allocate(first.size(), memory_kind::device);
  copy_late(placed(gpu, first, memory_kind::device).bytes(), read.bytes(), own);
  storage next = gpu.allocate(second.size(), memory_kind::device);
  ctx().copy({second.data(), second.size()}, next.bytes());
  cudaStreamSynchronize(own);
  EXPECT_TRUE(fetched(ctx(), read.bytes()) == first);
}

TEST_P(gpu_allocator, running_out_is_a_limit_error_and_leaves_the_context_usable) {
  for (const bool throws : {false, true}) {
    const auto source = std::make_shared<caching_allocator>(nullptr);
    context gpu = context::open("cuda", {.allocator = source});
    source->throws = throws;
    // The first is too little for the result, and the second for the scratch.
    for (const std::uint64_t max_bytes : {0, 4}) {
      source->max_bytes = max_bytes;
      EXPECT_TRUE(fails_with<limit_error>({"out of memory"},
                                          [&] { frames(gpu, at_times({1}), one_frame); }));
    }
    source->max_bytes = UINT64_MAX;
    EXPECT_EQ(totals_of(copy_to(gpu, frames(gpu, at_times({1}), one_frame), memory_kind::host)),
              values{1});
  }
}

TEST_P(gpu_allocator, a_misaligned_block_is_refused_and_given_back) {
  const auto source = std::make_shared<caching_allocator>(nullptr);
  source->offset = 8;
  context gpu = context::open("cuda", {.allocator = source});
  EXPECT_TRUE(fails_with<argument_error>({"not aligned to 64"},
                                         [&] { gpu.allocate(100, memory_kind::device); }));
  EXPECT_TRUE(source->lent.empty());
}

}  // namespace
}  // namespace densefold::test
