// What only an emulator can arrange or see: failures on cue, other machines, and every call made.

#include <cuda_runtime_api.h>

#include "cuda/callers_stream.hpp"
#include "cuda_emulator/control.hpp"
#include "densefold/bitmap.hpp"
#include "events/oracle.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using namespace events;
using cuda_emulator::activity_so_far;
using cuda_emulator::reset;

constexpr sensor_size sensor{10, 10};

/// Makes every kind of allocation and launch, with several chunks and too few planes.
class tour {
 public:
  static context open(std::string_view name = "cuda") {
    return context::open(name, {.chunk_events = 100});
  }

  /// Every output ends up on the host, and is freed as soon as a call fails.
  std::vector<values> operator()(context& ctx) const {
    const stored resident =
        copy_to(ctx, input_, ctx.name() == "reference" ? memory_kind::host : memory_kind::device);
    const bitmap::bits servable = fold(ctx, found_, request_);
    const auto numbers_in = [](const bitmap::bits& set) {
      const std::vector<std::uint64_t> indices = set.indices();
      return values(indices.begin(), indices.end());
    };
    return {values_of(voxel_grid(ctx, input_, {.sensor = sensor, .bins = 6})),
            values_of(
                frames(ctx, resident, {.sensor = sensor, .bins = 3, .memory = memory_kind::host})),
            values_of(time_surface(ctx, input_, {.sensor = sensor, .bins = 3, .tau_us = 99})),
            numbers_in(servable),
            numbers_in(fold_unfold(ctx, found_, request_).retained),
            {static_cast<double>(highest_set_bit(ctx, servable)),
             static_cast<double>(bounding_sensor(ctx, resident).width)}};
  }

 private:
  random_source random_{1};
  stream input_ = random_stream(random_, {sensor, 150});
  bitmap::shape request_{5, 1, {-1, 2}, bitmap::layout::group_major};
  bitmap::bits found_ = bitmap::bits::from_string("1111000111");
};

class emulated_machine : public ::testing::Test {
 protected:
  void SetUp() override {
    context reference = tour::open("reference");
    expected = take_tour(reference);
    reset();
  }
  void TearDown() override { reset(); }

  cuda_emulator::activity activity_of_a_tour() const {
    context ctx = tour::open();
    EXPECT_EQ(take_tour(ctx), expected);
    return activity_so_far();
  }

  /// Expects one `Error`, after which the same context gives the right answers.
  template <class Error>
  void expect_recovery(std::string_view phrase) const {
    {
      std::optional<context> ctx;
      EXPECT_TRUE(
          fails_with<Error>({"cuda", phrase}, [&] { take_tour(ctx.emplace(tour::open())); }));
      EXPECT_EQ(cudaGetLastError(), cudaSuccess);
      EXPECT_EQ(take_tour(ctx ? *ctx : ctx.emplace(tour::open())), expected);
    }
    EXPECT_EQ(cuda_emulator::live_objects(), 0);
  }

  static cuda_emulator::schedule schedule_for(std::size_t trial) {
    return cuda_emulator::all_schedules.at(trial % cuda_emulator::all_schedules.size());
  }

  const tour take_tour;
  std::vector<values> expected;
};

TEST_F(emulated_machine, a_failed_allocation_is_worked_around_or_reported) {
  const std::size_t allocations = activity_of_a_tour().allocations;
  std::size_t worked_around = 0;
  for (std::size_t i = 0; i < allocations; ++i) {
    SCOPED_TRACE(i);
    const cuda_emulator::settings failing{.order = schedule_for(i), .failed_allocation = i};
    reset(failing);
    try {
      activity_of_a_tour();
      EXPECT_EQ(cudaGetLastError(), cudaSuccess);
      ++worked_around;
    } catch (const limit_error&) {
      reset(failing);
      expect_recovery<limit_error>("out of memory");
    }
  }
  EXPECT_GT(worked_around, 0);
  EXPECT_GT(allocations - worked_around, 15);
}

TEST_F(emulated_machine, any_launch_may_be_refused) {
  const std::size_t launches = activity_of_a_tour().launches;
  ASSERT_GT(launches, 30);
  for (std::size_t i = 0; i < launches; ++i) {
    SCOPED_TRACE(i);
    reset({.order = schedule_for(i), .refused_launch = i});
    expect_recovery<backend_error>("cannot launch a kernel");
  }
}

TEST_F(emulated_machine, a_fault_in_any_kernel_is_reported_by_that_call_and_all_later_ones) {
  const std::size_t launches = activity_of_a_tour().launches;
  for (std::size_t i = 0; i < launches; ++i) {
    SCOPED_TRACE(i);
    reset({.order = schedule_for(i), .faulting_launch = i});
    {
      context ctx = tour::open();
      for (int call = 0; call < 2; ++call) {
        EXPECT_TRUE(fails_with<backend_error>({"cudaErrorIllegalAddress", "process restarts"},
                                              [&] { take_tour(ctx); }));
      }
    }
    EXPECT_EQ(cuda_emulator::live_objects(), 0);
  }
}

TEST_F(emulated_machine, absence_is_explained) {
  const auto expect_reason = [](std::string_view reason) {
    const backend_info cuda = list_backends().at(1);
    EXPECT_FALSE(cuda.available);
    EXPECT_EQ(cuda.detail, reason);
    EXPECT_TRUE(fails_with<backend_error>({reason}, [] { context::open("cuda"); }));
    EXPECT_TRUE(fails_with<backend_error>(
        {reason}, [] { context::open("cpu").allocate(1, memory_kind::pinned); }));
  };
  reset({.has_driver = false});
  expect_reason("no NVIDIA driver is installed");
  reset({.devices = 0});
  expect_reason("no CUDA device is visible");
}

TEST_F(emulated_machine, host_data_on_cpu_or_auto_never_starts_cuda) {
  for (const char* name : {"cpu", "auto"}) {
    context ctx = context::open(name);
    EXPECT_EQ(totals_of(frames(ctx, at_times({1, 2}), {.sensor = sensor, .bins = 1})), values{2});
  }
  EXPECT_EQ(activity_so_far().calls, 0);
}

TEST_F(emulated_machine, the_callers_device_stays_current_even_after_an_error) {
  const auto current_device = [] {
    int device = -1;
    cudaGetDevice(&device);
    return device;
  };
  {
    context second = tour::open("cuda:1");
    EXPECT_EQ(current_device(), 0);
    EXPECT_EQ(take_tour(second), expected);
    EXPECT_EQ(current_device(), 0);

    context first = tour::open("cuda:0");
    const stored on_first = copy_to(first, at_times({1}), memory_kind::device);
    EXPECT_TRUE(fails_with<argument_error>({"is on device 0", "uses device 1"},
                                           [&] { bounding_sensor(second, on_first); }));
  }
  EXPECT_EQ(current_device(), 0);
}

TEST_F(emulated_machine, memory_is_managed_only_if_the_caller_asks) {
  EXPECT_EQ(activity_of_a_tour().managed_allocations, 0);
  context ctx = tour::open();
  const stored managed = copy_to(ctx, at_times({1, 2, 3}), memory_kind::managed);
  tensor counts = frames(ctx, managed, {.sensor = sensor, .bins = 2});
  EXPECT_EQ(counts.memory(), memory_kind::managed);
  EXPECT_EQ(totals_of(std::move(counts)), (values{1, 2}));
  EXPECT_EQ(activity_so_far().managed_allocations, 2);
}

TEST_F(emulated_machine, the_report_is_what_the_runtime_saw_and_warm_calls_allocate_nothing) {
  context ctx = tour::open();
  random_source random(2);
  const stream input = random_stream(random, {sensor, 1000});
  const surface_options options{.sensor = sensor, .bins = 9, .tau_us = 99};
  tensor surfaces = time_surface(ctx, input, options);
  reset();
  time_surface_into(ctx, input, options, surfaces);
  const call_costs& costs = ctx.last_report().costs;
  const cuda_emulator::activity seen = activity_so_far();
  EXPECT_EQ(seen.allocations, 0);
  EXPECT_EQ(costs.launches, seen.launches);
  EXPECT_EQ(costs.waits, seen.waits);
  EXPECT_EQ(costs.to_device.bytes, seen.bytes_to_device);
  EXPECT_EQ(costs.to_host.bytes, seen.bytes_to_host);
}

TEST_F(emulated_machine, a_warm_call_waits_once_and_not_for_other_streams) {
  reset({.order = cuda_emulator::schedule::lazy});
  context ctx = tour::open();
  random_source random(3);
  const stored resident = copy_to(ctx, random_stream(random, {sensor, 1000}), memory_kind::device);
  const voxel_options options{.sensor = sensor, .bins = 3, .start_us = 0, .end_us = 999};
  tensor grid = voxel_grid(ctx, resident, options);

  const int source = 1;
  int copied = 0;
  const callers_stream other;
  copy_late({&source, sizeof source}, {&copied, sizeof copied}, other);
  const std::size_t waits_before = activity_so_far().waits;
  voxel_grid_into(ctx, resident, options, grid);
  EXPECT_EQ(activity_so_far().waits - waits_before, 1);
  EXPECT_EQ(copied, 0);
  cudaStreamSynchronize(other);
  EXPECT_EQ(copied, 1);
}

}  // namespace
}  // namespace densefold::test
