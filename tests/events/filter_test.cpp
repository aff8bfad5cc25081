#include <algorithm>

#include "events/oracle.hpp"
#include "events/request.hpp"
#include "support/allocation_counter.hpp"
#include "support/backends.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using namespace events;

/// Only the sign of an odd polarity is promised.
stream with_plain_polarities(stream events) {
  for (event& e : events) e.p = e.p > 0 ? 1 : 0;
  return events;
}

mutable_view room_in(stream& records) {
  const auto field = [](std::int64_t& first) {
    return mutable_column{&first, dtype::int64, sizeof(event)};
  };
  event& first = records.front();
  return {field(first.t), field(first.x), field(first.y), field(first.p), records.size()};
}

/// Random options, beside what their definitions keep.
struct filter_trial {
  filter_trial(random_source& random, bool may_reverse) : sample(random) {
    const stream sorted = oracle::in_order(sample.input);
    const std::int64_t first = sorted.front().t;
    const std::int64_t span = sorted.back().t - first;
    const std::int64_t recent = span / random.pick({2, 10, 100}) + 1;
    const std::int64_t kind = random.between(0, 2);
    options.sensor = sample.sensor;
    if (kind == 1) options.denoise_us = recent;
    if (kind == 2) options.refractory_us = recent;
    if (first >= 0 && options.sensor != sensor_size{1, 1} && random.one_in(2)) {
      options.convention = convention::tonic;
    }
    if (random.one_in(3)) options.start_us = first + random.between(0, span / 2);
    if (random.one_in(3)) options.end_us = first + span - random.between(0, span / 2);
    options.reverse_time = may_reverse && random.one_in(3);
    if (random.one_in(3)) options.time_factor = random.pick({0.001, 0.7});

    const random_transform steps(random, sample.sensor,
                                 oracle::kept_by(kind == 0 ? sample.input : sorted, options),
                                 random.pick({0, 1, 4}));
    options.transform = steps.chain;
    size = steps.size;
    for (event e : with_plain_polarities(steps.moved)) {
      if (options.reverse_time) e.t = sorted.back().t - e.t;
      if (options.time_factor != 1) e.t = static_cast<std::int64_t>(e.t * options.time_factor);
      if (e.x >= 0) kept.push_back(e);
    }
    if (options.reverse_time) std::ranges::reverse(kept);
  }

  small_sample sample;
  filter_options options;
  sensor_size size;
  stream kept;
};

class event_filters : public backend_test {
 protected:
  stream kept_of(const stream& input, filter_options options) {
    options.sensor = {4, 4};
    return stream_of(filter(ctx(), input, options).events);
  }
};
DENSEFOLD_ON_EVERY_BACKEND(event_filters);

TEST_P(event_filters, denoising_needs_a_recent_event_beside_and_not_on_or_diagonal_to_the_pixel) {
  const stream input{{5, 1, 1}, {6, 1, 1}, {7, 2, 2}, {15, 0, 1}, {17, 2, 3}, {17, 3, 3}};
  EXPECT_EQ(kept_of(input, {.denoise_us = 10}), (stream{input[3], input[5]}));
  EXPECT_EQ(kept_of(input, {.denoise_us = 10, .convention = convention::tonic}),
            (stream{input[0], input[1], input[2], input[3], input[5]}));
  EXPECT_EQ(kept_of({}, {.denoise_us = 10}), stream{});
}

TEST_P(event_filters, a_dropped_event_restarts_the_refractory_period) {
  const stream input = at_times({0, 10, 20, 31});
  EXPECT_EQ(kept_of(input, {.refractory_us = 10}), at_times({0, 31}));
  EXPECT_EQ(kept_of(input, {.refractory_us = 10, .convention = convention::tonic}), at_times({31}));
}

TEST_P(event_filters, times_alone_need_no_sensor) {
  const stream input{{1, 900, 7}, {3, 65'534, 2}, {2, 5, 5}, {4, 0, 0}, {2, 65'535, 0}};
  EXPECT_EQ(stream_of(filter(ctx(), input, {.start_us = 2, .end_us = 4}).events),
            (stream{input[1], input[2]}));
  EXPECT_EQ(ctx().last_report().events.outside_sensor, 1U);
}

TEST_P(event_filters, match_their_definitions) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    random_source random(seed);
    const filter_trial trial(random, true);
    const filtered result = filter(ctx(), trial.sample.input, trial.options);
    EXPECT_EQ(result.sensor, trial.size);
    EXPECT_EQ(with_plain_polarities(stream_of(result.events)), trial.kept);

    stream records(trial.sample.input.size());
    records.resize(filter_into(ctx(), trial.sample.input, trial.options, room_in(records)));
    EXPECT_EQ(with_plain_polarities(records), trial.kept);
  }
}

TEST_P(event_filters, take_and_give_packed_records) {
  struct [[gnu::packed]] record {
    std::int16_t x, y;
    std::int64_t t;
    std::int8_t p;
  };
  const auto narrow = [](std::int64_t at) {
    return static_cast<std::int16_t>(std::clamp<std::int64_t>(at, -1, 9999));
  };
  for (std::uint64_t seed = 40; seed < 70; ++seed) {
    random_source random(seed);
    const filter_trial trial(random, true);
    std::vector<record> input;
    for (const event& e : trial.sample.input) {
      input.push_back({narrow(e.x), narrow(e.y), e.t,
                       static_cast<std::int8_t>(std::clamp<std::int64_t>(e.p, -9, 9))});
    }
    std::vector<record> output(input.size() + 1, {7, 7, 7, 7});
    auto* const first = reinterpret_cast<std::byte*>(output.data());
    const mutable_view room{{first + offsetof(record, t), dtype::int64, sizeof(record)},
                            {first + offsetof(record, x), dtype::int16, sizeof(record)},
                            {first + offsetof(record, y), dtype::int16, sizeof(record)},
                            {first + offsetof(record, p), dtype::int8, sizeof(record)},
                            input.size()};
    const std::uint64_t size = filter_into(ctx(), from_records(input), trial.options, room);
    stream kept;
    for (const record& r : std::span(output).first(size)) kept.push_back({r.t, r.x, r.y, r.p});
    EXPECT_EQ(with_plain_polarities(kept), trial.kept) << seed;
    EXPECT_EQ(int{output.back().x}, 7) << "past the room, with seed " << seed;
  }
}

TEST_P(event_filters, keep_the_same_however_the_events_are_cut) {
  for (std::uint64_t seed = 100; seed < 124; ++seed) {
    SCOPED_TRACE(seed);
    random_source random(seed);
    const filter_trial trial(random, false);
    const stream& input = trial.sample.input;
    chunk_filter chunks(trial.options, late_events::wait);
    chunks.push(ctx(), input);
    const event_tally whole = chunks.tally();
    chunks.reset();
    stream kept;
    for (std::uint64_t at = 0; at < input.size();) {
      const std::uint64_t end =
          std::min<std::uint64_t>(at + random.between(0, random.pick({2, 300})), input.size());
      const stream part = stream_of(chunks.push(ctx(), subrange(input, at, end)));
      kept.insert(kept.end(), part.begin(), part.end());
      at = end;
    }
    std::ranges::copy(stream_of(chunks.flush(ctx())), std::back_inserter(kept));
    EXPECT_EQ(with_plain_polarities(kept), trial.kept);
    EXPECT_EQ(chunks.sensor(), trial.size);
    EXPECT_EQ(chunks.tally(), whole);
  }
}

TEST_P(event_filters, by_default_keep_nothing_back_and_hold_what_steps_back_past_a_chunks_start) {
  chunk_filter chunks({.sensor = {4, 1}, .refractory_us = 1});
  const auto push = [&](const stream& chunk) { return stream_of(chunks.push(ctx(), chunk)); };
  EXPECT_EQ(push({{10, 0}, {7, 1}}), (stream{{7, 1}, {10, 0}}));
  EXPECT_EQ(push({{12, 2}, {9, 3}}), (stream{{10, 3}, {12, 2}}));
  EXPECT_EQ(chunks.tally(), (event_tally{.time_held = 1, .time_reordered = 1}));
}

TEST_P(event_filters, leave_their_result_on_the_gpu) {
  if (GetParam().name != "cuda") return;
  for (std::uint64_t seed = 200; seed < 206; ++seed) {
    random_source random(seed);
    const filter_trial trial(random, true);
    const stored on_gpu = copy_to(ctx(), trial.sample.input, memory_kind::device);
    const filtered result = filter(ctx(), on_gpu, trial.options);
    EXPECT_EQ(view(result.events).memory, memory_kind::device);
    EXPECT_EQ(with_plain_polarities(stream_of(copy_to(ctx(), result.events, memory_kind::host))),
              trial.kept)
        << seed;
  }
}

TEST_P(event_filters, allocate_nothing_once_warm) {
  random_source random(1);
  const stream input = random_stream(random, {{16, 16}, 1000, 0, 3, true});
  const filter_options options{
      .sensor = {16, 16}, .denoise_us = 50, .transform = transform({16, 16}).halve()};
  stream records(input.size());
  const auto run = [&] { EXPECT_GT(filter_into(ctx(), input, options, room_in(records)), 0); };
  run();
  const std::uint64_t on_heap = count_heap_allocations(run);
  EXPECT_EQ(ctx().last_report().costs.allocations, 0);
  EXPECT_TRUE(on_heap == 0 || !GetParam().counts_heap) << on_heap;
}

TEST_P(event_filters, hot_pixels_are_found_by_x_and_y_and_dropped) {
  stream input{{0, 0, 0}};
  for (std::int64_t t = 1; t <= 9; ++t) input.push_back({t, 2, 1, t % 2});
  input.push_back({1'000'000, 1, 0});
  const auto hot_at = [&](const stream& events, double rate_hz) {
    return find_hot_pixels(ctx(), events, {.sensor = {3, 2}, .max_rate_hz = rate_hz});
  };
  const std::vector<pixel> hot = hot_at(input, 5);
  EXPECT_EQ(hot, (std::vector<pixel>{{2, 1}}));
  EXPECT_EQ(kept_of(input, {.transform = transform({4, 4}).drop(hot)}),
            (stream{input.front(), input.back()}));
  EXPECT_TRUE(hot_at(input, 9).empty()) << "the comparison is strict";
  EXPECT_EQ(hot_at(input, 0.5), hot) << "one event is no rate";
  EXPECT_TRUE(hot_at({}, 5).empty());
}

TEST_P(event_filters, the_sensor_follows_a_crop) {
  tensor image = frames(
      ctx(), stream{{0, 1, 1, 1}},
      {.sensor = {4, 4}, .count_bins = 1, .transform = transform({4, 4}).center_crop({2, 2})});
  EXPECT_EQ(image.shape(), (extents{1, 2, 2, 2}));
  EXPECT_EQ(values_of(image), (values{0, 0, 0, 0, 1, 0, 0, 0}));
  EXPECT_EQ(ctx().last_report().events, event_tally{});
}

TEST_P(event_filters, downsampling_rounds_its_factor_as_tonic_does) {
  const filter_options options{.sensor = {346, 1},
                               .transform = transform({346, 1}).downsample(sensor_size{6, 1})};
  EXPECT_EQ(stream_of(filter(ctx(), stream{{0, 173}, {0, 174}}, options).events),
            (stream{{0, 2}, {0, 3}}));
}

TEST_P(event_filters, the_other_fields_of_the_outputs_records_are_left_alone) {
  struct labelled {
    std::int64_t t, x, label, y, p;
  };
  // Another process gets a small output in another way than a large one.
  for (const std::size_t size : {3, 1000}) {
    random_source random(4);
    const stream input = random_stream(random, {{8, 8}, size});
    std::vector<labelled> out(size, {0, 0, 7, 0, 0});
    const auto field = [](std::int64_t& first) {
      return mutable_column{&first, dtype::int64, sizeof(labelled)};
    };
    filter_into(ctx(), input, {},
                {field(out[0].t), field(out[0].x), field(out[0].y), field(out[0].p), size});
    EXPECT_EQ(std::ranges::count(out, 7, &labelled::label), size);
    EXPECT_EQ(out.back().t, input.back().t);
  }
}

}  // namespace
}  // namespace densefold::test
