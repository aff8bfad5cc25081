#include "cuda/jobs.hpp"

#include <algorithm>
#include <cstring>

#include "dispatch/operations/evt_words.hpp"
#include "events/oracle.hpp"
#include "events/stream/stream_driver.hpp"

namespace densefold::test {
namespace {

using detail::evt2;
using detail::evt3;
using events::raw_format;

std::size_t word_bytes(raw_format format) {
  return format == raw_format::evt2 ? sizeof(evt2::word) : sizeof(evt3::word);
}

/// The shape follows from the options and the number of events, whatever is done to the times.
void choose_outputs(random_source& random, events::sensor_size sensor, job& work,
                    std::int64_t most = 40) {
  using namespace events;
  const std::int64_t number = random.between(1, most);
  const std::int64_t start_us = work.input.front().t + random.between(-100, 100);
  const std::int64_t span_us =
      (work.input.back().t - work.input.front().t) * random.between(3, 5) / 4 + 200;
  const bool by_count = random.one_in(5);
  const std::int64_t step = (by_count ? std::ssize(work.input) : span_us) / number + 1;
  const std::int64_t length =
      random.pick({step, step, step / 2 + 1, random.between(step, 5 * step)});
  const auto overlap = static_cast<double>(length - step);
  const windowing windows{
      .duration_us = by_count ? 0 : length, .count = by_count ? length : 0, .step = step};
  const frame_options counts{.merge_polarities = random.one_in(2),
                             .dtype = random.pick({dtype::uint8, dtype::int32})};
  switch (random.between(0, by_count ? 1 : 4)) {
    case 0: {
      frame_options options = counts;
      by_count ? void(options.count = length)
               : void(options.window_us = static_cast<double>(length));
      options.overlap = overlap;
      work.what = options;
      break;
    }
    case 1:
      work.what = voxel_options{.bins = 2, .windows = windows, .dtype = dtype::float64};
      break;
    case 2: work.what = voxel_options{.bins = number, .dtype = dtype::float64}; break;
    case 3: work.what = histogram_options{.bins = 2, .windows = windows}; break;
    default:
      work.what = surface_options{.bins = number, .tau_us = 10.0 * step, .dtype = dtype::float64};
  }
  std::visit(
      [&](auto& options) {
        options.sensor = sensor;
        if (by_count) return;
        options.start_us = start_us;
        options.end_us = start_us + span_us;
      },
      work.what);
}

void choose_pushes(random_source& random, job& work) {
  const auto size = static_cast<std::int64_t>(work.size());
  for (std::int64_t end = 0; end < size;) {
    end = std::min(size, end + random.pick<std::int64_t>({0, 1, 2, 2048, 3001, size}));
    work.push_ends.push_back(end);
  }
}

/// A word that is not a TIME_HIGH, with coordinates on or near a sensor of 32x3.
evt2::word random_word(random_source& random, evt2, bool) {
  const auto type = random.one_in(20) ? random.pick<std::uint32_t>({0x5, 0xA, 0xE, 0xF})
                                      : random.pick<std::uint32_t>({evt2::cd_off, evt2::cd_on});
  const std::int64_t low = random.between(0, 63);
  const std::int64_t x = random.between(0, 33);
  return type << 28 | low << 22 | x << 11 | random.between(0, 3);
}

evt3::word random_word(random_source& random, evt3, bool is_dense) {
  if (is_dense) return random.one_in(3) ? evt3::vect_base_x << 12 : evt3::vect_12 << 12 | 0xFFF;
  const auto type = random.pick<std::uint32_t>(
      {evt3::addr_y, evt3::addr_x, evt3::addr_x, evt3::vect_base_x, evt3::vect_base_x,
       evt3::vect_12, evt3::vect_8, evt3::time_low, evt3::trigger, 0x7, 0xE, 0xF});
  std::int64_t payload = random.between(0, 0xFFF);
  if (type == evt3::addr_y) payload &= 0x803;
  if (type == evt3::addr_x || type == evt3::vect_base_x) payload &= 0x81F;
  if (type == evt3::vect_12 || type == evt3::vect_8) payload &= random.between(0, 0xFFF);
  return type << 12 | payload;
}

template <class Format>
void write_random_words(random_source& random, std::int64_t count, job& work) {
  using word = typename Format::word;
  constexpr std::int64_t range = std::int64_t{1} << Format::high_bits;
  const std::int64_t first_high_at = random.pick<std::int64_t>({0, 20, count * 6 / 10});
  const std::int64_t dense_from = random.between(0, count);
  detail::evt_state state;
  work.words.resize(count * sizeof(word));
  for (std::int64_t i = 0; i < count; ++i) {
    word next = random_word(random, Format{}, i >= dense_from && i < dense_from + 300);
    if (i == first_high_at || (i > first_high_at && random.one_in(30))) {
      // From 8 before the wrap to 8 after it, with repeats and setbacks, but none over the wrap.
      std::int64_t high = range - 8 + 16 * (i - first_high_at) / (count - first_high_at);
      if (high % range != 0 && random.one_in(10)) --high;
      next = word{Format::time_high} << (8 * sizeof(word) - 4) | high % range;
    }
    std::memcpy(&work.words[i * sizeof next], &next, sizeof next);
    Format::decode(state, next, [&](std::int64_t t, unsigned x, unsigned y, unsigned p) {
      work.input.push_back({t, x, y, p});
    });
  }
  work.raw = state.tally;
}

void keep(context& ctx, const mutable_tensor_view& made, values& all) {
  tensor on_host(ctx, made.shape, made.dtype);
  ctx.copy(made.bytes(), on_host.bytes());
  const values own = values_of(on_host);
  all.insert(all.end(), own.begin(), own.end());
}

/// Each push has memory of its own, which the backend has to be done with when that is freed.
void push_all(context& ctx, const job& work, memory_kind memory, events::stream& target,
              const auto& on_window) {
  std::size_t begin = 0;
  for (const std::size_t end : work.push_ends) {
    if (work.format) {
      const std::size_t size_bytes = (end - begin) * word_bytes(*work.format);
      const std::size_t misalignment = end % 3;
      storage words = ctx.allocate(misalignment + size_bytes, memory);
      const mutable_bytes_view packet{static_cast<std::byte*>(words.data()) + misalignment,
                                      size_bytes, memory};
      ctx.copy({work.words.data() + begin * word_bytes(*work.format), size_bytes}, packet);
      target.push(events::raw_view{*work.format, packet}, on_window);
    } else {
      target.push(copy_to(ctx, subrange(events::view(work.input), begin, end), memory), on_window);
    }
    begin = end;
  }
}

}  // namespace

std::size_t job::size() const { return format ? words.size() / word_bytes(*format) : input.size(); }

job random_job(random_source& random, std::int64_t num_events) {
  job work{.input =
               random_stream(random, {{7, 5}, static_cast<std::size_t>(num_events), 0, 3, true})};
  choose_outputs(random, {7, 5}, work);
  choose_pushes(random, work);
  return work;
}

job calm_job(random_source& random, std::int64_t num_events) {
  const auto sensor = random.pick<events::sensor_size>({{7, 5}, {30, 20}});
  job work{.input = oracle::in_order(
               random_stream(random, {sensor, static_cast<std::size_t>(num_events), 0, 3, true}))};
  choose_outputs(random, sensor, work, 3);
  work.push_ends = {static_cast<std::uint64_t>(random.between(0, num_events)), work.size()};
  return work;
}

job random_raw_job(random_source& random, raw_format format, std::int64_t num_words) {
  job work{.rules = {.time_jump = events::on_time_jump::drop}, .format = format};
  if (format == raw_format::evt2) {
    write_random_words<evt2>(random, num_words, work);
  } else {
    write_random_words<evt3>(random, num_words, work);
  }
  choose_outputs(random, {32, 3}, work);
  choose_pushes(random, work);
  return work;
}

answer run(context& ctx, const job& work, const run_options& way) try {
  events::representation what = work.what;
  std::visit(
      [&](auto& options) {
        options.rules = work.rules;
        options.memory = way.output;
      },
      what);
  answer got;
  if (way.route == route::call) {
    tensor made = compute(ctx, copy_to(ctx, work.input, way.input), what);
    got = {{}, ctx.last_report().windows, ctx.last_report().events, work.raw};
    keep(ctx, made, got.output);
    return got;
  }
  events::stream target = open_stream(ctx, what);
  if (way.route == route::recording) detail::stream_access::expect_recording(target);
  const auto on_window = [&](const events::window& made) {
    keep(ctx, made.values, got.output);
    got.windows.push_back(made.range);
  };
  push_all(ctx, work, way.input, target, on_window);
  target.flush(on_window);
  got.tally = target.report().events;
  got.raw = target.report().raw;
  return got;
} catch (const data_error& thrown) {
  return {.error = thrown.what()};
}

std::string expect_as_the_reference(context& ctx, const job& work, const run_options& way) {
  const answer actual = run(ctx, work, way);
  context reference = context::open("reference");
  const answer expected =
      run(reference, work, {way.route == route::live ? route::live : route::call});
  EXPECT_EQ(actual.error, expected.error);
  EXPECT_EQ(actual.windows, expected.windows);
  EXPECT_EQ(actual.tally, expected.tally);
  EXPECT_TRUE(actual.raw == expected.raw);
  const double tolerance = std::holds_alternative<events::surface_options>(work.what) ? 1e-14 : 0;
  EXPECT_TRUE(are_close(actual.output, expected.output, 0, tolerance));
  return expected.error;
}

}  // namespace densefold::test
