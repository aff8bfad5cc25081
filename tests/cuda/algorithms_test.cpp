// Thrust's and CUB's algorithms against the standard library's, and the filter that uses them.

#include "cuda/algorithms.hpp"

#include <algorithm>
#include <memory>
#include <numeric>
#include <random>
#include <vector>

#include "cuda/runtime/driver.hpp"
#include "events/streams.hpp"
#include "support/backends.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

namespace backend = detail::cuda;

class gpu_algorithms : public backend_test {
 protected:
  using times = std::vector<std::int64_t>;
  using indices = std::vector<std::uint32_t>;

  void SetUp() override {
    backend_test::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    backend::start_device(0);
    device_ = std::make_unique<backend::gpu>(detail::backend_settings{options_, costs, {}}, 0);
    device_->follow_caller();
  }

  backend::gpu& device() { return *device_; }

  /// Uninitialised device memory that lasts until the test ends.
  template <class T>
  T* room_for(std::uint64_t count) {
    storage& made = arrays_.emplace_back(ctx().allocate(count * sizeof(T), memory_kind::device));
    return reinterpret_cast<T*>(made.bytes().data);
  }

  template <class T>
  T* uploaded(const std::vector<T>& given) {
    T* const array = room_for<T>(given.size());
    device().upload(array, given.data(), given.size() * sizeof(T));
    device().wait_for_work();
    return array;
  }

  template <class T>
  std::vector<T> downloaded(const T* array, std::uint64_t count) {
    std::vector<T> copy(count);
    device().download(copy.data(), array, count * sizeof(T));
    device().wait_for_work();
    return copy;
  }

  /// With many ties, both signs, and the extremes.
  static times random_times(std::uint64_t count) {
    std::mt19937_64 random(count);
    times made(count);
    for (std::int64_t& t : made) t = (static_cast<std::int64_t>(random() % 101) - 50) * 99'999'989;
    if (count > 2) {
      made.front() = INT64_MAX;
      made.back() = INT64_MIN;
    }
    return made;
  }

  call_costs costs;

 private:
  context_options options_;
  std::vector<storage> arrays_;
  std::unique_ptr<backend::gpu> device_;
};
DENSEFOLD_ON_EVERY_BACKEND(gpu_algorithms);

// CUB sorts a few thousand values with one block, and more in several passes.
TEST_P(gpu_algorithms, a_sort_is_stable_and_leaves_its_input_alone) {
  for (const std::uint64_t count : {0, 1, 7, 1000, 50'001}) {
    SCOPED_TRACE(count);
    const times given = random_times(count);
    indices expected_order(count);
    std::iota(expected_order.begin(), expected_order.end(), 0U);
    std::ranges::stable_sort(expected_order, {}, [&](std::uint32_t i) { return given[i]; });
    times expected = given;
    std::ranges::sort(expected);

    const std::int64_t* const input = uploaded(given);
    auto* const sorted = room_for<std::int64_t>(count);
    auto* const order = room_for<std::uint32_t>(count);
    auto* const scratch = room_for<std::byte>(backend::sort_scratch_bytes(count));
    costs = {};
    backend::sort_times(device(), input, count, sorted, order, scratch);
    EXPECT_EQ(costs.launches, count == 0 ? 0 : 2);
    EXPECT_EQ(downloaded(sorted, count), expected);
    EXPECT_EQ(downloaded(order, count), expected_order);
    EXPECT_EQ(downloaded(input, count), given);
  }
}

TEST_P(gpu_algorithms, a_search_counts_only_earlier_times) {
  const std::int64_t* const sorted = uploaded(times{-5, 2, 2, 2, 9});
  auto* const result = room_for<std::uint64_t>(1);
  const auto count_before = [&](std::int64_t time_us, std::uint64_t count) {
    backend::count_times_before(device(), sorted, count, time_us, result);
    return downloaded(result, 1).front();
  };
  EXPECT_EQ(count_before(INT64_MIN, 5), 0);
  EXPECT_EQ(count_before(-5, 5), 0);
  EXPECT_EQ(count_before(2, 5), 1);
  EXPECT_EQ(count_before(3, 5), 4);
  EXPECT_EQ(count_before(INT64_MAX, 5), 5);
  EXPECT_EQ(count_before(3, 0), 0);
  EXPECT_EQ(costs.launches, 6);
}

TEST_P(gpu_algorithms, a_selection_gives_the_flagged_indices_in_order) {
  constexpr std::uint32_t most = 50'001;
  std::vector<std::uint8_t> bytes(most);
  for (std::uint32_t i = 0; i < most; ++i) bytes[i] = i % 7 == 1 || i > 40'000 ? 1 : 0;
  const auto* const flags = reinterpret_cast<const bool*>(uploaded(bytes));
  auto* const selected = room_for<std::uint32_t>(most);
  auto* const num_selected = room_for<std::uint32_t>(1);
  auto* const scratch = room_for<std::byte>(backend::select_scratch_bytes(most));
  for (const std::uint32_t count : {most, 0U, 1U, 2U, 1000U}) {
    indices expected;
    for (std::uint32_t i = 0; i < count; ++i) {
      if (bytes[i] != 0) expected.push_back(i);
    }
    backend::select_flagged(device(), flags, count, selected, num_selected, scratch);
    ASSERT_EQ(downloaded(num_selected, 1).front(), expected.size());
    EXPECT_EQ(downloaded(selected, expected.size()), expected);
  }
}

// Any allocation or wait would spoil the capture.
TEST_P(gpu_algorithms, can_be_captured_and_replayed_on_other_data) {
  constexpr std::uint64_t count = 20'000;
  auto* const input = room_for<std::int64_t>(count);
  auto* const sorted = room_for<std::int64_t>(count);
  auto* const order = room_for<std::uint32_t>(count);
  auto* const result = room_for<std::uint64_t>(1);
  auto* const scratch = room_for<std::byte>(backend::sort_scratch_bytes(count));
  cudaStream_t work = device().work().get();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  ASSERT_EQ(cudaStreamBeginCapture(work, cudaStreamCaptureModeGlobal), cudaSuccess);
  EXPECT_NO_THROW({
    backend::sort_times(device(), input, count, sorted, order, scratch);
    backend::count_times_before(device(), sorted, count, 0, result);
  });
  ASSERT_EQ(cudaStreamEndCapture(work, &graph), cudaSuccess);
  ASSERT_EQ(cudaGraphInstantiate(&executable, graph, 0), cudaSuccess);
  for (const std::uint64_t negative : {3, 12'345}) {
    times given(count, 1);
    std::fill_n(given.rbegin(), negative, -1);
    device().upload(input, given.data(), count * sizeof *input);
    EXPECT_EQ(cudaGraphLaunch(executable, work), cudaSuccess);
    EXPECT_EQ(downloaded(result, 1).front(), negative);
  }
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}

TEST_P(gpu_algorithms, an_error_that_the_program_left_behind_does_not_fail_them) {
  const std::int64_t* const sorted = uploaded(times{1, 2, 3});
  auto* const result = room_for<std::uint64_t>(1);
  ASSERT_EQ(cudaSetDevice(9999), cudaErrorInvalidDevice);
  EXPECT_GT(backend::sort_scratch_bytes(3), 0);
  ASSERT_EQ(cudaSetDevice(9999), cudaErrorInvalidDevice);
  backend::count_times_before(device(), sorted, 3, 3, result);
  EXPECT_EQ(downloaded(result, 1).front(), 2);
}

TEST_P(gpu_algorithms, too_many_values_are_refused) {
  EXPECT_TRUE(fails_with<limit_error>({"2147483648", "2147483647"},
                                      [] { backend::sort_scratch_bytes(1ULL << 31); }));
}

TEST_P(gpu_algorithms, a_filter_gives_the_same_events_in_chunks_of_any_size) {
  constexpr events::sensor_size sensor{12, 10};
  random_source random(3);
  const stream input = random_stream(random, {sensor, 700});
  context reference = context::open("reference");
  for (const bool reverses : {false, true}) {
    const events::filter_options options{
        .sensor = sensor, .denoise_us = 20, .reverse_time = reverses};
    const stream expected = stream_of(filter(reference, input, options).events);
    ASSERT_GT(expected.size(), 10);
    ASSERT_LT(expected.size(), input.size() - 10);
    for (const std::uint64_t chunk_events : {13, 256, 699, 700}) {
      context chunked = context::open("cuda", {.chunk_events = chunk_events});
      EXPECT_EQ(stream_of(filter(chunked, input, options).events), expected) << chunk_events;
    }
  }
}

}  // namespace
}  // namespace densefold::test
