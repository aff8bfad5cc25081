// Where "auto" runs each call, on an emulated machine that shows whether CUDA was touched.

#include <unistd.h>

#include <array>

#include "cuda_emulator/control.hpp"
#include "densefold/bitmap.hpp"
#include "dispatch/dispatcher.hpp"
#include "events/event_input.hpp"
#include "events/streams.hpp"

namespace densefold::test {
namespace {

using namespace detail;
using cuda_emulator::activity_so_far;

class auto_choice : public ::testing::Test {
 protected:
  static constexpr std::uint64_t pushed = 100'000;
  static constexpr std::uint64_t worth_starting = 10'000'000'000;

  void SetUp() override { cuda_emulator::reset(); }
  void TearDown() override { cuda_emulator::reset(); }

  static context open(unsigned threads = 1) { return context::open("auto", {.threads = threads}); }

  /// Counts the first push of so many events, and returns the backend that did.
  std::string_view backend_for(context& ctx, std::uint64_t expected_events,
                               const input* other = nullptr) const {
    const job_operation job{.cells = {.sensor = {1, 1}, .output_type = dtype::int32},
                            .bins = {.number = 1, .start_us = 0, .end_us = 1},
                            .length = 1,
                            .stream = {.whole = {expected_events, 0, 0}, .knows_whole = true}};
    std::int32_t count = 0;
    placement placed;
    std::array<buffer, job_operation::first_table + 1> arguments;
    arguments[job_operation::output] = to_write(&count, sizeof count);
    arguments[job_operation::placements] = to_write(&placed, sizeof placed);
    const event_input own("test", columns);
    dispatcher& seam = dispatcher::start_call(ctx);
    seam.begin(job, arguments, memory_kind::host);
    seam.push(other != nullptr ? *other : own.get());
    stream_progress progress;
    seam.pull({.num_wanted = 2, .is_end = true}, progress);
    EXPECT_EQ(count, pushed);
    return ctx.last_report().backend;
  }

  /// Four bytes an event, which are sent sooner than they are counted.
  const std::vector<std::uint8_t> zeros = std::vector<std::uint8_t>(4 * pushed);
  const events::view columns{{&zeros[0], dtype::uint8},
                             {&zeros[pushed], dtype::uint8},
                             {&zeros[2 * pushed], dtype::uint8},
                             {&zeros[3 * pushed], dtype::uint8},
                             pushed};
};

TEST_F(auto_choice, cuda_starts_only_for_work_that_repays_it_and_then_takes_less) {
  context ctx = open();
  EXPECT_EQ(backend_for(ctx, 1'000'000), "cpu");
  EXPECT_EQ(activity_so_far().calls, 0);
  EXPECT_EQ(backend_for(ctx, worth_starting), "cuda");
  EXPECT_EQ(backend_for(ctx, 1'000'000), "cuda");
  events::frames(ctx, at_times({1, 2}), {.sensor = {1, 1}, .bins = 1});
  EXPECT_EQ(ctx.last_report().backend, "cpu");
}

TEST_F(auto_choice, many_calls_repay_the_start_together) {
  context ctx = open();
  int calls_on_cpu = 0;
  while (calls_on_cpu < 100 && backend_for(ctx, 100'000'000) == "cpu") ++calls_on_cpu;
  EXPECT_GT(calls_on_cpu, 1);
  EXPECT_LT(calls_on_cpu, 100);
}

TEST_F(auto_choice, wide_records_take_longer_to_send_than_to_count) {
  const stream records(pushed);
  const event_input wide("test", records);
  context ctx = open();
  EXPECT_EQ(backend_for(ctx, worth_starting, &wide.get()), "cpu");
  EXPECT_EQ(activity_so_far().calls, 0);
}

TEST_F(auto_choice, raw_words_are_worth_sending_where_columns_are_not) {
  std::vector<evt3::word> words(pushed + 2, evt3::addr_x << 12);
  words[0] = evt3::time_high << 12;
  words[1] = evt3::addr_y << 12;
  const buffer part = to_read(words.data(), words.size() * sizeof(evt3::word));
  const input raw{{&part, 1}, encoding::evt3};
  context ctx = open(2);
  EXPECT_EQ(backend_for(ctx, worth_starting), "cpu");
  EXPECT_EQ(backend_for(ctx, worth_starting, &raw), "cuda");
}

TEST_F(auto_choice, events_in_cudas_memory_show_that_it_has_started) {
  context other = context::open("cuda");
  for (const memory_kind memory : {memory_kind::pinned, memory_kind::managed}) {
    const events::stored placed = copy_to(other, columns, memory);
    context ctx = open();
    events::frames(ctx, placed, {.sensor = {1, 1}, .bins = 1, .dtype = dtype::int16});
    EXPECT_EQ(ctx.last_report().backend, "cuda");
  }
}

TEST_F(auto_choice, columns_in_ordinary_memory_take_longer_to_send_than_to_count) {
  const events::table wide{std::vector<std::int64_t>(pushed), std::vector<std::uint16_t>(pushed),
                           std::vector<std::uint16_t>(pushed), std::vector<std::int8_t>(pushed)};
  const event_input in("test", wide);
  for (const unsigned threads : {1, 2, 8}) {
    context ctx = open(threads);
    EXPECT_EQ(backend_for(ctx, worth_starting, &in.get()), "cpu");
  }
}

TEST_F(auto_choice, an_output_in_ordinary_memory_is_priced_as_a_staged_copy) {
  context ctx = open();
  const events::stored pinned = copy_to(ctx, columns, memory_kind::pinned);
  const auto backend_for_output_in = [&](memory_kind memory) {
    events::frames(ctx, pinned,
                   {.sensor = {640, 480}, .bins = 1, .dtype = dtype::int16, .memory = memory});
    return ctx.last_report().backend;
  };
  EXPECT_EQ(backend_for_output_in(memory_kind::pinned), "cuda");
  EXPECT_EQ(backend_for_output_in(memory_kind::host), "cpu");
}

TEST_F(auto_choice, a_gpu_that_is_missing_or_broken_is_tried_once) {
  using cuda_emulator::settings;
  for (const settings& machine : {settings{.has_driver = false}, settings{.faulting_launch = 1},
                                  settings{.failed_allocation = 0}}) {
    cuda_emulator::reset(machine);
    context ctx = open();
    EXPECT_EQ(backend_for(ctx, worth_starting), "cpu");
    const std::size_t calls = activity_so_far().calls;
    EXPECT_GT(calls, 0);
    EXPECT_EQ(backend_for(ctx, worth_starting), "cpu");
    EXPECT_EQ(activity_so_far().calls, calls);
  }
}

TEST_F(auto_choice, a_call_that_does_not_fit_the_budget_runs_on_the_cpu) {
  context ctx = context::open("auto", {.threads = 1, .budget_bytes = 1000});
  EXPECT_EQ(backend_for(ctx, worth_starting), "cpu");
}

TEST_F(auto_choice, a_forked_child_stays_on_the_cpu_whether_or_not_cuda_had_started) {
  context inherited = open();
  const auto child_stays = [&] {
    const std::size_t calls = activity_so_far().calls;
    context own = open();
    return backend_for(inherited, worth_starting) == "cpu" &&
           backend_for(own, worth_starting) == "cpu" && activity_so_far().calls == calls;
  };
  EXPECT_EXIT(_exit(child_stays() ? 0 : 1), ::testing::ExitedWithCode(0), "");
  EXPECT_EQ(backend_for(inherited, worth_starting), "cuda");
  EXPECT_EXIT(_exit(child_stays() ? 0 : 1), ::testing::ExitedWithCode(0), "");
}

TEST_F(auto_choice, a_fold_runs_on_the_gpu_only_if_it_is_there_and_is_large_or_a_batch) {
  using namespace bitmap;
  context ctx = open();
  const auto backend_of_fold = [&](std::uint64_t chunks, memory_kind memory) {
    const bits found = copy_to(ctx, ~bits(chunks), memory);
    const fold_result result = fold_unfold(ctx, found, {chunks, 1, {full_attention}});
    const std::string_view backend = ctx.last_report().backend;
    EXPECT_EQ(result.hit, chunks);
    EXPECT_EQ(copy_to(ctx, result.retained, memory_kind::host).indices().size(), chunks);
    return backend;
  };
  EXPECT_EQ(backend_of_fold(1 << 20, memory_kind::host), "cpu");
  EXPECT_EQ(activity_so_far().calls, 0);
  EXPECT_EQ(backend_of_fold(128, memory_kind::device), "cpu");
  EXPECT_EQ(activity_so_far().launches, 0);
  EXPECT_EQ(backend_of_fold(1 << 20, memory_kind::device), "cuda");

  const bitmap::request_batch requests(std::array<std::uint64_t, 2>{3, 4}, 1, {full_attention});
  fold_unfold(ctx, copy_to(ctx, bits(requests.num_bits()), memory_kind::device), requests);
  EXPECT_EQ(ctx.last_report().backend, "cuda");

  const prompt_batch prompts(model({{attention::full, 1}}), std::array{prompt{64}, prompt{64}});
  const bits found = copy_to(ctx, ~bits(128), memory_kind::device);
  EXPECT_EQ(find_hit(ctx, found, model({{attention::full, 1}}), {128}), 128);
  EXPECT_EQ(ctx.last_report().backend, "cpu");
  EXPECT_EQ(find_hits(ctx, found, prompts), (std::vector<std::uint64_t>{64, 64}));
  EXPECT_EQ(ctx.last_report().backend, "cuda");
}

}  // namespace
}  // namespace densefold::test
