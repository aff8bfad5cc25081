// Calls that only queue give what blocking ones give, and lose no error, on every backend.

#include "densefold/events/queue.hpp"

#include <deque>

#include "events/request.hpp"
#include "support/backends.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using namespace events;

class queued_calls : public backend_test {
 protected:
  /// A GPU can write this without the host's help, and the host can read it.
  memory_kind output_memory() {
    return ctx().capabilities().runs_on_gpu ? memory_kind::pinned : memory_kind::host;
  }
  frame_options two_frames() { return {.sensor = {1, 1}, .bins = 2, .memory = output_memory()}; }

  const stream good = at_times({0, 4, 5});
  const stream bad = at_times({90'000, 0});
};
DENSEFOLD_ON_EVERY_BACKEND(queued_calls);

TEST_P(queued_calls, a_hundred_of_every_kind_come_before_one_wait) {
  struct call {
    explicit call(std::uint64_t seed)
        : random(seed),
          sample(random),
          asked(random, sample.sensor, sample.input,
                {seed % num_representations, seed % 3 == 0, random.one_in(3)}) {}

    random_source random;
    small_sample sample;
    request asked;
    tensor out;
  };
  std::deque<call> calls;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    call& next = calls.emplace_back(seed);
    representation what = next.asked.what;
    std::visit([&](auto& options) { options.memory = output_memory(); }, what);
    next.out = enqueue(ctx(), next.sample.input, what).values;
    // Ordinary memory has been read by now.
    next.sample.input.assign(next.sample.input.size(), {-1, -1, -1});
  }
  wait_for_queued(ctx());
  for (std::size_t i = 0; i < calls.size(); ++i) {
    EXPECT_TRUE(calls[i].asked.is_met_by(values_of(calls[i].out))) << i;
  }
}

TEST_P(queued_calls, each_handle_has_its_own_reports_and_its_own_error) {
  const std::vector<view> sound{good, subrange(good, 0, 0), subrange(good, 1, 3)};
  const std::vector<view> faulty{good, subrange(good, 0, 0), bad};
  std::vector<queued_tensor> calls;
  calls.reserve(100);
  for (int i = 0; i < 100; ++i)
    calls.push_back(enqueue_batch(ctx(), i % 7 == 3 ? faulty : sound, two_frames()));
  for (int i = 99; i >= 0; --i) {
    const pending& done = calls[i].done;
    if (i % 7 == 3) {
      EXPECT_TRUE(fails_with<data_error>({"sample 2", "event 1"}, [&] { done.wait(); }));
      continue;
    }
    const std::vector<report> reports = done.sample_reports();
    EXPECT_TRUE(done.is_done());
    EXPECT_EQ(reports.at(2).windows, (std::vector<interval>{{4, 5}, {5, 6}}));
    EXPECT_EQ(values_of(calls[i].values), (values{0, 1, 0, 2, 0, 0, 0, 0, 0, 1, 0, 1}));
  }
  EXPECT_NO_THROW(wait_for_queued(ctx()));
}

TEST_P(queued_calls, an_error_whose_handle_was_dropped_is_thrown_once_by_the_next_that_waits) {
  tensor out(ctx(), {2, 2, 1, 1}, dtype::int16, output_memory());
  const std::vector<std::function<void()>> next_calls{
      [&] { wait_for_queued(ctx()); }, [&] { frames(ctx(), good, two_frames()); },
      [&] { filter(ctx(), good, {.sensor = {1, 1}}); }};
  for (const auto& next : next_calls) {
    enqueue_into(ctx(), bad, two_frames(), out);
    EXPECT_TRUE(fails_with<data_error>({"event 1"}, next));
    EXPECT_NO_THROW(next());
  }
}

TEST_P(queued_calls, wrong_options_are_thrown_at_once) {
  tensor out(ctx(), {3, 2, 1, 1}, dtype::int16, output_memory());
  EXPECT_TRUE(fails_with<argument_error>({"(2, 2, 1, 1)"},
                                         [&] { enqueue_into(ctx(), good, two_frames(), out); }));
  EXPECT_NO_THROW(wait_for_queued(ctx()));
}

TEST_P(queued_calls, a_handle_outlives_its_context) {
  std::optional<context> brief = context::open(ctx().name(), ctx().options());
  queued_tensor sound = enqueue(*brief, good, two_frames());
  const queued_tensor faulty = enqueue(*brief, bad, two_frames());
  brief.reset();
  EXPECT_EQ(sound.done.wait().windows.size(), 2);
  EXPECT_EQ(values_of(sound.values), (values{0, 1, 0, 2}));
  EXPECT_TRUE(fails_with<data_error>({"event 1"}, [&] { faulty.done.wait(); }));
}

TEST_P(queued_calls, an_error_that_no_one_is_left_to_catch_is_printed) {
  ::testing::internal::CaptureStderr();
  {
    context brief = context::open(ctx().name(), ctx().options());
    enqueue(brief, bad, two_frames());
  }
  EXPECT_NE(::testing::internal::GetCapturedStderr().find("event 1"), std::string::npos);
}

}  // namespace
}  // namespace densefold::test
