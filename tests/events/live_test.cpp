// The options of a live stream, against calls on the whole array.

#include <algorithm>
#include <map>
#include <span>

#include "base/tensor.hpp"
#include "events/chunks.hpp"
#include "events/oracle.hpp"
#include "support/allocation_counter.hpp"
#include "support/backends.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

constexpr events::sensor_size live_sensor{6, 4};

struct made_window {
  interval range;
  std::uint64_t num_events = 0;
  values cells;

  bool operator==(const made_window&) const = default;
};

/// Keeps what a stream hands over, by index.
struct window_map : std::map<std::uint64_t, made_window> {
  void operator()(const events::window& next) {
    EXPECT_TRUE(empty() || rbegin()->first < next.index);
    (*this)[next.index] = {next.range, next.num_events, values_of(next.values)};
  }

  values stacked() const {
    values all;
    for (const auto& [index, own] : *this)
      all.insert(all.end(), own.cells.begin(), own.cells.end());
    return all;
  }
};

/// Bursts of events, with gaps of several windows between them.
stream bursts(random_source& random) {
  stream all = random_stream(random, {live_sensor, 100, 1000, 6});
  std::int64_t delay_us = 0;
  for (event& each : all) each.t += delay_us += random.one_in(25) ? random.between(50, 300) : 0;
  return all;
}

/// One of each way in which a stream makes windows. The last two have listed times.
constexpr std::size_t num_live_kinds = 11;
events::representation live_kind(std::size_t kind) {
  static const std::vector<std::int64_t> ends{1010, 1100, 1100, 1300, 1350, 1400, 1900, 2500};
  const events::sensor_size sensor = live_sensor;
  return std::array<events::representation, num_live_kinds>{
      events::voxel_options{.sensor = sensor, .bins = 3, .windows = {.duration_us = 40}},
      events::frame_options{.sensor = sensor, .window_us = 40},
      events::frame_options{.sensor = sensor, .window_us = 60, .overlap = 35},
      events::surface_options{.sensor = sensor, .window_us = 40, .tau_us = 300},
      events::tore_options{.sensor = sensor, .depth = 2, .window_us = 50},
      events::histogram_options{.sensor = sensor,
                                .bins = 2,
                                .windows = {.duration_us = 30, .step = 45},
                                .convention = events::convention::rvt},
      events::frame_options{.sensor = sensor, .count = 9},
      events::surface_options{
          .sensor = sensor, .window_us = 33.3, .tau_us = 300, .overlap = 10, .start_us = 1050},
      events::frame_options{.sensor = sensor, .window_us = 33.3, .start_us = 900, .end_us = 1700},
      events::surface_options{.sensor = sensor, .times_us = ends, .tau_us = 300},
      events::voxel_options{.sensor = sensor, .bins = 2, .windows = {.count = 7, .ends_us = ends}}}
      .at(kind);
}

class live_streams : public backend_test {
 protected:
  /// Runs `check(random, what)` on each kind of stream.
  void for_each_kind(std::uint64_t first_seed, const auto& check) {
    for (std::size_t kind = 0; kind < num_live_kinds; ++kind) {
      SCOPED_TRACE(kind);
      random_source random(first_seed + kind);
      check(random, live_kind(kind));
    }
  }

  /// The stream's windows start with the whole array's. Any more are empty.
  void expect_as_call(window_map got, const stream& kept, const events::representation& what) {
    const values expected = values_of(events::compute(ctx(), kept, what));
    const std::vector<interval>& ranges = ctx().last_report().windows;
    ASSERT_GE(got.size(), ranges.size());
    for (std::size_t k = 0; k < ranges.size(); ++k) EXPECT_EQ(got[k].range, ranges[k]);
    got.erase(got.find(ranges.size()), got.end());
    EXPECT_TRUE(are_close(got.stacked(), expected));
  }

  events::stream counts_of_10(const events::live_options& live,
                              std::optional<std::int64_t> start_us = {}) {
    return open_stream(
        ctx(),
        events::frame_options{
            .sensor = {2, 1}, .window_us = 10, .start_us = start_us, .merge_polarities = true},
        live);
  }
};
DENSEFOLD_ON_EVERY_BACKEND(live_streams);

TEST_P(live_streams, give_the_windows_of_the_events_that_their_filters_keep) {
  for_each_kind(0, [&](random_source& random, const events::representation& what) {
    const stream input = bursts(random);
    const stream denoised = oracle::kept_by(input, {.sensor = live_sensor, .denoise_us = 40});
    const stream kept = oracle::kept_by(denoised, {.sensor = live_sensor, .refractory_us = 15});
    ASSERT_TRUE(kept.size() < denoised.size() && denoised.size() < input.size());
    events::stream live = open_stream(ctx(), what, {.denoise_us = 40, .refractory_us = 15});
    window_map got;
    const bool is_on_gpu = GetParam().name == "cuda" && random.one_in(2);
    in_random_chunks<event>(random, input, [&](const auto& chunk) {
      const events::view here = events::from_records(chunk);
      is_on_gpu ? live.push(copy_to(ctx(), here, memory_kind::device), got) : live.push(here, got);
    });
    live.flush(got);
    expect_as_call(got, kept, what);
    EXPECT_EQ(live.report().num_events, kept.size());
    EXPECT_EQ(live.report().num_filtered, input.size() - kept.size());
  });
}

TEST_P(live_streams, filter_rightly_for_longer_than_32_bits_of_microseconds) {
  random_source random(12);
  // The last reach does not fit 31 bits either.
  for (const std::int64_t step_us : {100'000'000, 500'000'000, 2'000'000'000}) {
    SCOPED_TRACE(step_us);
    const stream input = random_stream(random, {live_sensor, 400, -1000, step_us});
    const events::input_rules rules{.max_gap_us = events::no_limit};
    const stream kept =
        oracle::kept_by(input, {.sensor = live_sensor, .denoise_us = 4 * step_us, .rules = rules});
    ASSERT_TRUE(!kept.empty() && kept.size() < input.size());
    const events::frame_options what{.sensor = live_sensor, .count = 30, .rules = rules};
    events::stream live = open_stream(ctx(), what, {.denoise_us = 4 * step_us});
    window_map got;
    in_random_chunks<event>(
        random, input, [&](const auto& chunk) { live.push(events::from_records(chunk), got); });
    live.flush(got);
    expect_as_call(got, kept, what);
    EXPECT_EQ(live.report().num_events, kept.size());
  }
}

TEST_P(live_streams, denoise_raw_packets_that_are_cut_anywhere) {
  const auto check = [&]<class Format>(Format, events::raw_format format) {
    random_source random(3);
    const std::vector<std::byte> bytes = random_words<Format>(random, 1500);
    detail::evt_state state;
    const stream input = decode_by_definition<Format>(bytes, state);
    const events::voxel_options what{
        .sensor = {36, 9},
        .bins = 3,
        .windows = {.duration_us = (input.back().t - input.front().t) / 4}};
    events::stream live = open_stream(ctx(), what, {.denoise_us = 300});

    // An event that steps back past the start of its packet is held there.
    stream as_taken;
    std::uint64_t num_held = 0;
    std::size_t num_bytes = 0;
    window_map got;
    in_random_chunks<std::byte>(random, bytes, [&](const auto& packet) {
      live.push({format, {packet.data(), packet.size()}}, got);
      num_bytes += packet.size();
      const std::size_t partial_bytes = num_bytes % sizeof(typename Format::word);
      detail::evt_state words;
      const stream so_far =
          decode_by_definition<Format>(std::span(bytes).first(num_bytes - partial_bytes), words);
      const std::int64_t floor_us = as_taken.empty() ? 0 : oracle::in_order(as_taken).back().t;
      for (const event& e : std::span(so_far).subspan(as_taken.size())) {
        as_taken.push_back({std::max(e.t, floor_us), e.x, e.y, e.p});
        num_held += e.t < floor_us;
      }
      EXPECT_EQ(live.report().partial_bytes, partial_bytes);
      EXPECT_EQ(live.report().camera_time_us, detail::clock_of<Format>(words));
    });
    live.flush(got);
    expect_as_call(
        got, oracle::kept_by(oracle::in_order(as_taken), {.sensor = {36, 9}, .denoise_us = 300}),
        what);
    EXPECT_EQ(live.report().raw, state.tally);
    EXPECT_EQ(live.report().events.time_held, num_held);
    EXPECT_EQ(live.report().events.outside_sensor,
              std::ranges::count_if(input, [](const event& e) { return e.x >= 36 || e.y >= 9; }));
    EXPECT_TRUE(fails_with<argument_error>({"flushed"}, [&] { live.push(input, got); }));
  };
  check(detail::evt2{}, events::raw_format::evt2);
  check(detail::evt3{}, events::raw_format::evt3);
}

TEST_P(live_streams, move_time_on_with_events_that_are_filtered_away) {
  events::stream live = counts_of_10({.denoise_us = 3});
  window_map got;
  live.push(stream{{90, 0}}, got);
  live.push(stream{{100, 0}, {101, 1}}, got);
  EXPECT_TRUE(got.empty());
  live.push(stream{{125, 0}}, got);
  EXPECT_EQ(got[0], (made_window{{101, 111}, 1, {0, 1}}));
  EXPECT_EQ(got[1], (made_window{{111, 121}, 0, {0, 0}}));

  events::stream from_start = counts_of_10({.denoise_us = 3}, 80);
  from_start.push(stream{{105, 0}}, ignore_window);
  EXPECT_EQ(from_start.report().num_windows, 2);
}

TEST_P(live_streams, shift_the_cameras_clock_and_triggers_past_a_restart) {
  const events::frame_options what{
      .sensor = {1, 1}, .window_us = 1e6, .rules = {.time_jump = events::on_time_jump::restart}};
  // Events at 9 and 1 times 4096 us, then a clock word at 3 times that, and a trigger.
  const std::vector<std::uint16_t> words{0x8009, 0x0000, 0x2800, 0x8001, 0x2800, 0x8003, 0xA001};
  for (const std::optional<std::int64_t> refractory_us : {std::optional<std::int64_t>(), {5}}) {
    events::stream live =
        open_stream(ctx(), what, {.refractory_us = refractory_us, .history_us = 0});
    live.push({events::raw_format::evt3, {words.data(), 14}}, ignore_window);
    EXPECT_EQ(live.report().camera_time_us, 11 * 4096);
    EXPECT_EQ(live.report().events.clock_restarts, 1);
    ASSERT_EQ(live.triggers().size(), 1);
    EXPECT_EQ(live.triggers()[0], (events::trigger{11 * 4096, 0, true}));
    EXPECT_EQ(values_of(live.snapshot(11 * 4096)), (values{0, refractory_us ? 1.0 : 2.0}));
  }
}

/// A stream that skips, beside what it should make of the windows that each call completes.
struct skipping_stream {
  skipping_stream(const context& ctx, const events::representation& what,
                  const events::live_options& chosen)
      : options(chosen), live(open_stream(ctx, what, chosen)) {}

  void expect_from(const window_map& completed) {
    for (const auto& [index, own] : completed) {
      if (options.skip_stale && index != completed.rbegin()->first) {
        ++num_stale;
      } else if (options.skip_empty && own.num_events == 0) {
        ++num_empty;
      } else {
        expected[index] = own;
      }
    }
    EXPECT_TRUE(got == expected);
    EXPECT_EQ(live.report().num_stale, num_stale);
    EXPECT_EQ(live.report().num_empty, num_empty);
  }

  events::live_options options;
  events::stream live;
  window_map got;
  window_map expected;
  std::uint64_t num_stale = 0;
  std::uint64_t num_empty = 0;
};

TEST_P(live_streams, skip_windows_and_leave_the_others_as_they_are) {
  for_each_kind(20, [&](random_source& random, const events::representation& what) {
    events::stream every = open_stream(ctx(), what);
    std::array skipping{
        skipping_stream(ctx(), what, {.skip_empty = true}),
        skipping_stream(ctx(), what, {.skip_empty = random.one_in(2), .skip_stale = true})};
    const auto on_each = [&](const auto& call) {
      window_map completed;
      call(every, completed);
      for (skipping_stream& each : skipping) {
        call(each.live, each.got);
        each.expect_from(completed);
      }
    };
    const stream input = bursts(random);
    in_random_chunks<event>(random, input, [&](const auto& chunk) {
      on_each([&](events::stream& to, window_map& keep) {
        to.push(events::from_records(chunk), keep);
      });
    });
    on_each(
        [&](events::stream& to, window_map& keep) { to.advance_to(input.back().t + 150, keep); });
    on_each([&](events::stream& to, window_map& keep) { to.flush(keep); });
  });
}

TEST_P(live_streams, cross_a_gap_of_more_windows_than_could_ever_be_made) {
  constexpr std::int64_t gap_us = std::int64_t{1} << 38;
  const events::input_rules rules{.max_gap_us = events::no_limit};
  for (const events::representation& what : std::vector<events::representation>{
           events::frame_options{.sensor = {1, 1}, .window_us = 2, .rules = rules},
           events::surface_options{
               .sensor = {1, 1}, .window_us = 2, .tau_us = 9, .rules = rules}}) {
    events::stream live = open_stream(ctx(), what, {.skip_empty = true});
    window_map got;
    live.push(at_times({0, gap_us, gap_us + 2}), got);
    EXPECT_EQ(got.size(), 2);
    EXPECT_EQ(got[gap_us / 2].range, (interval{gap_us, gap_us + 2}));
    EXPECT_EQ(live.report().num_empty, gap_us / 2 - 1);

    events::stream newest = open_stream(ctx(), what, {.skip_stale = true});
    newest.push(at_times({0, 1, gap_us, gap_us + 2}), ignore_window);
    EXPECT_EQ(newest.report().num_windows, 1);
    EXPECT_EQ(newest.report().num_stale, gap_us / 2);
    EXPECT_EQ(newest.report().events.outside_windows, 2);
  }
}

TEST_P(live_streams, make_windows_in_the_callers_ring_and_keep_the_latest) {
  for_each_kind(40, [&](random_source& random, const events::representation& what) {
    const stream input = bursts(random);
    const events::stream plain = open_stream(ctx(), what);
    // No kind works in more than three slots, so two windows stay.
    tensor ring(ctx(), detail::stacked(5, plain.window_shape()), plain.dtype());
    const mutable_tensor_view slots = ring;
    events::stream live = open_stream(ctx(), what, {.out = slots});
    window_map got;
    const auto check = [&](const events::window& made) {
      got(made);
      EXPECT_EQ(made.values.data, detail::item_of(slots, made.index % 5).data);
      for (std::uint64_t k = made.index - std::min<std::uint64_t>(made.index, 2); k < made.index;
           ++k) {
        EXPECT_EQ(values_of(detail::item_of(slots, k % 5)), got[k].cells);
      }
    };
    in_random_chunks<event>(
        random, input, [&](const auto& chunk) { live.push(events::from_records(chunk), check); });
    live.flush(check);
    expect_as_call(got, input, what);
  });
}

TEST_P(live_streams, put_windows_and_snapshots_where_the_ring_is) {
  const memory_kind memory = GetParam().name == "cuda" ? memory_kind::device : memory_kind::host;
  tensor ring(ctx(), {2, 1, 1, 2}, dtype::int16, memory);
  events::stream live = counts_of_10({.out = ring, .history_us = 0});
  live.push(stream{{0, 0}, {10, 1}, {11, 1}, {20, 0}}, ignore_window);
  EXPECT_EQ(values_of(copy_to(ctx(), ring, memory_kind::host)), (values{1, 0, 0, 2}));
  const tensor still = live.snapshot(11);
  EXPECT_EQ(still.memory(), memory);
  EXPECT_EQ(values_of(copy_to(ctx(), still, memory_kind::host)), (values{0, 1}));
}

TEST_P(live_streams, give_a_snapshot_that_ends_at_a_time_chosen_later) {
  constexpr std::int64_t history_us = 60;
  const auto ending_at = [](std::size_t kind, std::span<const std::int64_t> end) {
    const events::sensor_size sensor = live_sensor;
    const auto last = [&](std::int64_t duration_us, std::int64_t count = 0) {
      return events::windowing{.duration_us = duration_us, .count = count, .ends_us = end};
    };
    return std::array<events::representation, 7>{
        events::voxel_options{.sensor = sensor, .bins = 3, .windows = last(40)},
        events::frame_options{.sensor = sensor, .windows = last(40)},
        events::frame_options{.sensor = sensor, .windows = last(60)},
        events::surface_options{.sensor = sensor, .times_us = end, .tau_us = 300},
        events::tore_options{.sensor = sensor, .depth = 2, .times_us = end},
        events::histogram_options{.sensor = sensor,
                                  .bins = 2,
                                  .windows = last(30),
                                  .convention = events::convention::rvt},
        events::frame_options{.sensor = sensor, .windows = last(0, 9)}}
        .at(kind);
  };
  for (std::size_t kind = 0; kind < 7; ++kind) {
    SCOPED_TRACE(kind);
    random_source random(60 + kind);
    const stream input = random_stream(random, {live_sensor, 400, 1000, 6});
    const stream kept = oracle::kept_by(input, {.sensor = live_sensor, .denoise_us = 80});
    events::stream live =
        open_stream(ctx(), live_kind(kind),
                    {.denoise_us = 80, .history_us = history_us, .only_snapshots = kind % 2 == 0});
    for (std::size_t first = 0; first < input.size(); first += 50) {
      live.push(events::subrange(input, first, first + 50), ignore_window);
      const std::int64_t oldest_us = first == 0 ? kept[0].t + 1 : input[first - 1].t - history_us;
      const std::int64_t end_us =
          random.pick({oldest_us, random.between(oldest_us, input[first + 49].t - 1)});
      EXPECT_TRUE(
          are_close(values_of(live.snapshot(end_us)),
                    values_of(events::compute(ctx(), kept, ending_at(kind, {&end_us, 1})))));
    }
    EXPECT_EQ(live.report().num_windows == 0, kind % 2 == 0);
  }
}

TEST_P(live_streams, refuse_a_snapshot_outside_their_history_and_go_on) {
  events::stream live = counts_of_10({.history_us = 20});
  EXPECT_TRUE(fails_with<argument_error>({"not reached"}, [&] { live.snapshot(0); }));
  live.push(at_times({75, 100}), ignore_window);
  live.push(at_times({104}), ignore_window);
  EXPECT_TRUE(fails_with<argument_error>({"105 us", "only 104 us"}, [&] { live.snapshot(105); }));
  EXPECT_TRUE(
      fails_with<argument_error>({"begins at 80 us", "history_us"}, [&] { live.snapshot(79); }));
  EXPECT_EQ(values_of(live.snapshot(80)), (values{1, 0}));
  live.advance_to(500, ignore_window);
  EXPECT_EQ(values_of(live.snapshot(105)), (values{2, 0}));
  EXPECT_EQ(values_of(live.snapshot(500)), (values{0, 0}));
  live.reset();
  EXPECT_TRUE(fails_with<argument_error>({"not reached"}, [&] { live.snapshot(105); }));
}

TEST_P(live_streams, refuse_by_name_what_they_cannot_do) {
  const auto refuses = [&](std::initializer_list<std::string_view> words,
                           const events::representation& what, const events::live_options& live) {
    return fails_with<argument_error>(words, [&] { open_stream(ctx(), what, live); });
  };
  std::vector<float> room(200);
  const auto ring = [&](const extents& shape, dtype type = dtype::float32) {
    return events::live_options{.out = mutable_tensor_view{room.data(), shape, type}};
  };
  EXPECT_TRUE(refuses({"out", "(3, 4, 6)"}, live_kind(0), ring({3, 4, 6})));
  EXPECT_TRUE(refuses({"int16", "float32"}, live_kind(0), ring({1, 3, 4, 6}, dtype::int16)));
  EXPECT_TRUE(refuses({"too few slots: 2", "3 at once"}, live_kind(2), ring({2, 2, 4, 6})));
  const events::voxel_options bins{.sensor = live_sensor, .bins = 3};
  EXPECT_TRUE(refuses({"out", "windows"}, bins, ring({3, 4, 6})));
  EXPECT_TRUE(refuses({"skip_empty", "windows"}, bins, {.skip_empty = true}));
  EXPECT_TRUE(refuses({"history_us", "windows"}, bins, {.history_us = 5}));
  EXPECT_TRUE(refuses({"history_us is -1"}, live_kind(0), {.history_us = -1}));
  EXPECT_TRUE(refuses({"denoise_us is -1"}, live_kind(0), {.denoise_us = -1}));
  EXPECT_TRUE(refuses({"only_snapshots", "history_us"}, live_kind(0), {.only_snapshots = true}));
  EXPECT_TRUE(
      refuses({"skip_stale", "overlap"},
              events::surface_options{.sensor = {1, 1}, .window_us = 9, .tau_us = 9, .overlap = -2},
              {.skip_stale = true}));

  events::stream live = counts_of_10({.denoise_us = 5});
  EXPECT_TRUE(fails_with<argument_error>({"history_us"}, [&] { live.snapshot(0); }));
  EXPECT_TRUE(fails_with<argument_error>({"history_us"}, [&] { live.triggers(); }));
  EXPECT_TRUE(fails_with<argument_error>({"no preview"}, [&] { live.preview(at_times({1})); }));
  live.push(at_times({20'000}), ignore_window);
  EXPECT_TRUE(fails_with<argument_error>({"began with events"},
                                         [&] { live.push(events::raw_view{}, ignore_window); }));
  EXPECT_TRUE(fails_with<data_error>({"event 1", "max_backstep_us"},
                                     [&] { live.push(at_times({5}), ignore_window); }));
  EXPECT_TRUE(fails_with<argument_error>({"failed"}, [&] { live.flush(ignore_window); }));

  context_options limited = ctx().options();
  limited.max_buffered_events = 3;
  events::stream crowded =
      open_stream(context::open(ctx().name(), limited), live_kind(1), {.history_us = 100});
  EXPECT_TRUE(fails_with<limit_error>({"history_us", "max_buffered_events"}, [&] {
    crowded.push(at_times({1, 2, 3, 4}), ignore_window);
  }));
}

TEST_P(live_streams, allocate_nothing_once_warm) {
  random_source random(1);
  const std::vector<std::byte> bytes = random_words<detail::evt3>(random, 1500);
  tensor ring(ctx(), {2, 2, 9, 36}, dtype::float32);
  tensor still(ctx(), {2, 9, 36}, dtype::float32);
  events::stream live = open_stream(
      ctx(), events::voxel_options{.sensor = {36, 9}, .bins = 2, .windows = {.duration_us = 9000}},
      {.denoise_us = 2000, .out = ring, .skip_empty = true, .history_us = 5000});
  const auto run = [&] {
    live.reset();
    for (std::size_t at = 0; at < bytes.size(); at += 500) {
      live.push({events::raw_format::evt3, {&bytes[at], 500}}, ignore_window);
      for (const events::trigger& each : live.triggers()) live.snapshot_into(each.t, still);
    }
  };
  run();
  const std::uint64_t on_heap = count_heap_allocations(run);
  EXPECT_GT(live.report().num_windows, 3);
  EXPECT_GT(live.report().raw.triggers, 3);
  EXPECT_EQ(live.report().costs.allocations, 0);
  if (GetParam().counts_heap) {
    EXPECT_EQ(on_heap, 0);
  }
}

}  // namespace
}  // namespace densefold::test
