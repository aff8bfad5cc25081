// Every call, in every kind of memory, comes after the work that the caller has queued.

#include "cuda/callers_stream.hpp"
#include "cuda/public_calls.hpp"
#include "support/backends.hpp"

namespace densefold::test {
namespace {

class gpu_ordering : public backend_test {
 protected:
  /// Calls `check` for each backend, kind of memory and call. With `is_given`, the context is told
  /// of the stream.
  template <class Check>
  void for_every_call(cudaStream_t stream, bool is_given, const Check& check) {
    using enum memory_kind;
    context_options options{.threads = 2, .memory = GetParam().options.memory};
    if (is_given) options.cuda_stream = stream;
    std::vector kinds{host, shared, pinned, device};
    if (options.memory == gpu_memory::managed) kinds.push_back(managed);
    for (const std::string_view name : {"cuda", "auto", "cpu"}) {
      context tested = context::open(name, options);
      for (const memory_kind memory : kinds) {
        // With nothing to show that it is in use, the CPU leaves CUDA alone.
        if (name != "cuda" && !is_given && (memory == host || memory == shared)) continue;
        for (const public_call& call : public_calls()) {
          SCOPED_TRACE(testing::Message()
                       << call.name << ", " << name << ", " << to_string(memory));
          check(tested, call, memory);
          ASSERT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
        }
      }
    }
  }

  void expect_input_is_waited_for(cudaStream_t stream, bool is_given) {
    for_every_call(stream, is_given, [&](context& tested, const auto& call, memory_kind memory) {
      if (memory == memory_kind::device && !call.takes_device_input) return;
      const storage source = placed(ctx(), call.input, memory_kind::device);
      storage input = placed(ctx(), byte_vector(call.input.size()), memory);
      storage output = ctx().allocate(call.expected.size());
      copy_late(source.bytes(), input.bytes(), stream);
      EXPECT_NO_THROW(call.run(tested, input.bytes(), output.bytes()));
      EXPECT_TRUE(call.is_right(ctx(), output.bytes()));
      cudaStreamSynchronize(stream);
    });
  }

  void expect_output_is_left_to_its_reader(cudaStream_t stream, bool is_given) {
    for_every_call(stream, is_given, [&](context& tested, const auto& call, memory_kind memory) {
      const byte_vector before(call.expected.size(), std::byte{7});
      storage output = placed(ctx(), before, memory);
      storage read = ctx().allocate(before.size(), memory_kind::device);
      copy_late(output.bytes(), read.bytes(), stream);
      call.run(tested, {call.input.data(), call.input.size()}, output.bytes());
      cudaStreamSynchronize(stream);
      EXPECT_TRUE(fetched(ctx(), read.bytes()) == before);
      EXPECT_TRUE(call.is_right(ctx(), output.bytes()));
    });
  }
};
DENSEFOLD_ON_EVERY_BACKEND(gpu_ordering);

TEST_P(gpu_ordering, input_is_read_after_the_given_stream_has_written_it) {
  expect_input_is_waited_for(callers_stream(), true);
}

TEST_P(gpu_ordering, input_is_read_after_the_default_stream_has_written_it) {
  expect_input_is_waited_for(nullptr, false);
}

TEST_P(gpu_ordering, output_is_written_after_the_given_stream_has_read_it) {
  expect_output_is_left_to_its_reader(callers_stream(), true);
}

TEST_P(gpu_ordering, output_is_written_after_the_default_stream_has_read_it) {
  expect_output_is_left_to_its_reader(nullptr, false);
}

TEST_P(gpu_ordering, the_default_stream_stands_for_every_stream_that_blocks_it) {
  const public_call& call = public_calls().front();
  const storage source = placed(ctx(), call.input, memory_kind::device);
  storage output = ctx().allocate(call.expected.size());
  context given_default = context::open("cuda", {.cuda_stream = nullptr});
  const callers_stream blocking(cudaStreamDefault);
  for (context* tested : {&ctx(), &given_default}) {
    for (cudaStream_t stream : {cudaStream_t{blocking}, cudaStreamPerThread}) {
      storage input = placed(ctx(), byte_vector(call.input.size()), memory_kind::device);
      copy_late(source.bytes(), input.bytes(), stream);
      call.run(*tested, input.bytes(), output.bytes());
      EXPECT_TRUE(call.is_right(ctx(), output.bytes()));
    }
  }
}

TEST_P(gpu_ordering, a_call_may_follow_cuda_memcpy_at_once) {
  const public_call& call = public_calls().front();
  storage input = placed(ctx(), byte_vector(call.input.size()), memory_kind::device);
  storage output = ctx().allocate(call.expected.size());
  cudaMemcpy(input.data(), call.input.data(), call.input.size(), cudaMemcpyHostToDevice);
  call.run(ctx(), input.bytes(), output.bytes());
  EXPECT_TRUE(call.is_right(ctx(), output.bytes()));
}

TEST_P(gpu_ordering, pinned_memory_is_waited_for_even_if_it_is_called_host_memory) {
  for (const char* name : {"cuda", "auto"}) {
    context tested = context::open(name, {.threads = 2});
    for (const public_call& call : public_calls()) {
      SCOPED_TRACE(testing::Message() << call.name << ", " << name);
      const storage source = placed(ctx(), call.input, memory_kind::device);
      storage input = placed(ctx(), byte_vector(call.input.size()), memory_kind::pinned);
      storage output = ctx().allocate(call.expected.size());
      copy_late(source.bytes(), input.bytes(), nullptr);
      EXPECT_NO_THROW(call.run(tested, {input.data(), input.size_bytes()}, output.bytes()));
      EXPECT_TRUE(call.is_right(ctx(), output.bytes()));
      cudaStreamSynchronize(nullptr);
    }
  }
}

TEST_P(gpu_ordering, released_memory_is_not_reused_while_any_stream_may_read_it) {
  const byte_vector first(4096, std::byte{1});
  const byte_vector second(4096, std::byte{2});
  std::vector kinds{memory_kind::device, memory_kind::pinned};
  if (GetParam().options.memory == gpu_memory::managed) kinds.push_back(memory_kind::managed);
  for (const memory_kind memory : kinds) {
    storage read = ctx().allocate(first.size(), memory_kind::device);
    const callers_stream unknown_to_the_context;
    copy_late(placed(ctx(), first, memory).bytes(), read.bytes(), unknown_to_the_context);
    const storage next = placed(ctx(), second, memory);
    cudaStreamSynchronize(unknown_to_the_context);
    EXPECT_TRUE(fetched(ctx(), read.bytes()) == first) << to_string(memory);
  }
}

}  // namespace
}  // namespace densefold::test
