// How `densefold bench` counts, checks and judges, on calls that misbehave as they are told to.

#include "cli/bench/measurement.hpp"

#include <cmath>
#include <csignal>
#include <memory>
#include <numeric>

#include "cli/bench/fresh_process.hpp"
#include "cli/bench/sweep.hpp"
#include "densefold/bitmap/fold.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

namespace bench = cli::bench;

/// The right output is 1. `act` is given the call's number, from 0, and the output.
bench::measurement measure_script(const std::function<void(int call, float& output)>& act,
                                  float tolerance = 0) {
  const std::array<float, 1> right{1};
  const auto place = [&](context& ctx, memory_kind) {
    const auto output = std::make_shared<float>();
    return bench::trial{[&, output, call = 0]() mutable {
                          highest_set_bit(ctx, bitmap::view());
                          act(call++, *output);
                        },
                        {{output.get(), sizeof(float)}}};
  };
  const auto bytes = std::as_bytes(std::span(right));
  return bench::measure({1, 4, place, tolerance, {{bytes.begin(), bytes.end()}}}, {"cpu"},
                        {.warmup = {.calls = 2}, .timed = {.calls = 5}});
}

TEST(bench_measurement, calls_as_often_as_it_is_told) {
  int calls = 0;
  const bench::measurement found = measure_script([&](int call, float& output) {
    calls = call + 1;
    output = 1;
  });
  EXPECT_EQ(calls, 1 + 2 + 5);
  EXPECT_TRUE(found.is_checked);
  EXPECT_EQ(bench::call_quota{.least_calls = 7}.spend([] {}), 7U);
  EXPECT_EQ(bench::call_quota{.calls = 0}.spend([] {}), 0U);
}

TEST(bench_measurement, refuses_a_wrong_result) {
  const auto is_refused = [](std::string_view call, const auto& act, float tolerance = 0) {
    return fails_with<backend_error>({call, "differs"}, [&] { measure_script(act, tolerance); });
  };
  const auto nearly = [](int, float& output) { output = 1.001F; };
  EXPECT_TRUE(is_refused("first", nearly));
  EXPECT_TRUE(is_refused("first", nearly, 1e-4F));
  EXPECT_NO_THROW(measure_script(nearly, 1e-2F));
  EXPECT_TRUE(is_refused("first", [](int, float& output) { output = NAN; }, 1e-2F));
  EXPECT_TRUE(is_refused("last", [](int call, float& output) { output = call < 7 ? 1 : 2; }));
  EXPECT_TRUE(is_refused("last", [](int call, float& output) {
    if (call == 0) output = 1;
  }));
}

TEST(bench_measurement, counts_the_timed_calls_that_fail) {
  const bench::measurement found = measure_script([](int call, float& output) {
    output = 0;
    if (call == 4 || call == 7) throw backend_error("lost call " + std::to_string(call));
    output = 1;
  });
  EXPECT_EQ(found.timed_calls, 5U);
  EXPECT_EQ(found.failures, 2U);
  EXPECT_EQ(found.first_failure.str(), "lost call 4");
  EXPECT_GT(found.times.min, 0);
  EXPECT_TRUE(fails_with<backend_error>({"every timed call failed: lost"}, [] {
    measure_script([](int call, float& output) { output = call < 3 ? 1 : throw error("lost"); });
  }));
}

TEST(bench_measurement, percentiles_are_by_nearest_rank) {
  std::vector<double> seconds(250);
  std::iota(seconds.rbegin(), seconds.rend(), 1);
  const auto [mean, min, p50, p95, p99, max] = bench::summarize(seconds);
  EXPECT_EQ((std::array{mean, min, p50, p95, p99, max}),
            (std::array<double, 6>{125.5, 1, 125, 238, 248, 250}));
}

TEST(bench_measurement, a_fresh_process_leaves_only_its_result) {
  int touched = 0;
  EXPECT_EQ(bench::in_fresh_process([&] { return ++touched; }), 1);
  EXPECT_EQ(touched, 0);
  EXPECT_TRUE(fails_with<error>({"ended early: Killed"}, [] {
    bench::in_fresh_process([] { return std::raise(SIGKILL); });
  }));
}

TEST(bench_measurement, a_sweep_finds_the_last_change_of_lead) {
  using size = std::optional<std::uint64_t>;
  // The first contender takes 1 s at the sizes 1, 2 and so on.
  const auto verdict_on = [](std::initializer_list<double> second_contenders_seconds) {
    std::vector<bench::heat> heats;
    for (const double seconds : second_contenders_seconds) {
      heats.push_back({.size = heats.size() + 1,
                       .contenders = {{.times = {.p50 = 1}}, {.times = {.p50 = seconds}}}});
    }
    const bench::verdict found = bench::judge(heats).at(0);
    return std::tuple(static_cast<int>(found.winner), found.behind_at, found.ahead_from);
  };
  EXPECT_EQ(verdict_on({0.5, 3, 1.01, 0.9, 0.1}), std::tuple(1, size(2), size(4)));
  EXPECT_EQ(verdict_on({0.5, 2}), std::tuple(0, size(1), size(2)));
  EXPECT_EQ(verdict_on({1, 0.5, 0.5}), std::tuple(1, size(), size(2)));
  EXPECT_EQ(verdict_on({0.5, 0.99}), std::tuple(0, size(), size()));
  EXPECT_EQ(bench::sweep_sizes(100, 2000), (std::vector<std::uint64_t>{100, 200, 500, 1000, 2000}));
  EXPECT_EQ(bench::sweep_sizes(100, 7), std::vector<std::uint64_t>{7});
}

}  // namespace
}  // namespace densefold::test
