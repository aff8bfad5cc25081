#include "cuda/jobs.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <tuple>

#include "dispatch/dispatcher.hpp"
#include "dispatch/operations/event_math.hpp"
#include "events/event_input.hpp"
#include "events/oracle.hpp"

namespace densefold::test {
namespace {

using namespace detail;

std::size_t item_bytes(encoding format) {
  if (!is_raw(format)) return sizeof(event);
  return format == encoding::evt2 ? sizeof(evt2::word) : sizeof(evt3::word);
}

void choose_slices(random_source& random, job& work, std::int64_t most = 40) {
  accumulate_operation& op = work.op;
  op.accumulator = random.pick({accumulator::count, accumulator::weighted, accumulator::latest});
  const bool counts = op.accumulator == accumulator::count;
  op.axis = counts && random.one_in(2) ? slice_axis::index : slice_axis::time;
  op.channels = op.accumulator == accumulator::weighted ? 1 : random.between(1, 2);
  op.output_type = counts ? random.pick({dtype::uint8, dtype::int32}) : dtype::float64;

  const bool by_time = op.axis == slice_axis::time;
  const std::int64_t first = by_time ? work.input.front().t : 0;
  const std::int64_t keys = by_time ? work.input.back().t - first : std::ssize(work.input);
  const std::int64_t count = random.between(1, most);
  const std::int64_t stride = keys * random.between(3, 5) / 4 / count + 1;
  std::int64_t width = random.one_in(3) ? stride / 2 + 1 : stride;
  if (counts && random.one_in(2)) width = random.between(stride, 5 * stride);
  op.scale = 1;
  op.span = width;
  op.tau_us = static_cast<double>(10 * stride);
  for (std::int64_t begin = first + random.between(-100, 100); std::ssize(work.slices) < count;
       begin += stride) {
    work.slices.push_back(
        {begin, begin + width, op.accumulator == accumulator::latest ? begin + width : 0});
  }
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
    Format::decode(work.words_leave, next, [&](std::int64_t t, unsigned x, unsigned y, unsigned p) {
      work.input.push_back({t, x, y, p});
    });
  }
}

/// One push, in memory of its own, which the backend has to be done with when that is freed.
class job_push {
 public:
  job_push(context& ctx, const job& work, std::size_t number, memory_kind memory) {
    const std::size_t begin = number == 0 ? 0 : work.push_ends[number - 1];
    const std::size_t count = work.push_ends[number] - begin;
    if (!is_raw(work.format)) {
      const auto records = std::span(work.input).subspan(begin, count);
      records_ = copy_to(ctx, events::from_records(records), memory);
      input_ = described_.emplace("test", records_).get();
      return;
    }
    const std::size_t misalignment = number % 3;
    const std::size_t size_bytes = count * item_bytes(work.format);
    words_ = ctx.allocate(misalignment + size_bytes, memory);
    part_ = to_read(static_cast<std::byte*>(words_.data()) + misalignment, size_bytes, memory);
    ctx.copy({work.words.data() + begin * item_bytes(work.format), size_bytes},
             {part_.data, size_bytes, memory});
    input_ = {{&part_, 1}, work.format};
  }

  const input& get() const { return input_; }

 private:
  events::stored records_;
  std::optional<event_input> described_;
  storage words_;
  buffer part_;
  input input_;
};

/// Takes a job's events through the stream steps, pushing them as they are needed.
class job_taker {
 public:
  job_taker(context& ctx, const job& work, memory_kind memory)
      : ctx_(ctx), work_(work), memory_(memory) {
    event_clock clock = event_clock::starting_at(work.input.front().t);
    for (const event& each : work.input) {
      if (clock.advance(each.t, work.op.rules).fault != fault_kind::none) break;
      repaired_.push_back(clock.latest_us);
    }
  }

  /// Returns false after a fault.
  bool take_until(std::int64_t key) {
    dispatcher& seam = dispatcher::of(ctx_);
    while (found.position.is_paused || num_pushed_ < work_.push_ends.size()) {
      if (!found.position.is_paused) {
        seam.push(lent_.emplace(ctx_, work_, num_pushed_++, memory_).get());
      }
      found = seam.step(take_step{key});
      if (found.fault.kind != fault_kind::none) return false;
      if (found.position.is_paused) break;
      lent_.reset();
    }
    if (found.position.is_paused) check_pause(key);
    return true;
  }

  outcome found;

 private:
  void check_pause(std::int64_t key) const {
    const std::int64_t expected = work_.op.axis == slice_axis::time
                                      ? std::ranges::lower_bound(repaired_, key) - repaired_.begin()
                                      : std::max<std::int64_t>(key, 0);
    EXPECT_EQ(found.position.num_taken, expected);
    EXPECT_EQ(found.position.time_us, repaired_.at(expected));
  }

  context& ctx_;
  const job& work_;
  memory_kind memory_;
  std::vector<std::int64_t> repaired_;
  std::optional<job_push> lent_;
  std::size_t num_pushed_ = 0;
};

}  // namespace

std::size_t job::size() const { return size_bytes() / item_bytes(format); }

std::size_t job::size_bytes() const {
  return is_raw(format) ? words.size() : input.size() * sizeof(event);
}

job job::decoded() const { return {op, slices, input, {input.size()}}; }

job random_job(random_source& random, std::int64_t num_events) {
  job work{.op = {.sensor = {7, 5}}};
  work.input =
      random_stream(random, {work.op.sensor, static_cast<std::size_t>(num_events), 0, 3, true});
  choose_slices(random, work);
  choose_pushes(random, work);
  return work;
}

job calm_job(random_source& random, std::int64_t num_events) {
  job work{.op = {.sensor = random.pick<events::sensor_size>({{7, 5}, {30, 20}})}};
  work.input = oracle::with_times_held(
      random_stream(random, {work.op.sensor, static_cast<std::size_t>(num_events), 0, 3, true}));
  choose_slices(random, work, 3);
  work.push_ends = {static_cast<std::uint64_t>(random.between(0, num_events)), work.size()};
  return work;
}

job random_raw_job(random_source& random, encoding format, std::int64_t num_words) {
  job work{.op = {.sensor = {32, 3}, .rules = {.time_jump = events::on_time_jump::drop}},
           .format = format};
  if (format == encoding::evt2) {
    write_random_words<evt2>(random, num_words, work);
  } else {
    write_random_words<evt3>(random, num_words, work);
  }
  choose_slices(random, work);
  choose_pushes(random, work);
  return work;
}

outcome run_in_pushes(context& ctx, const operation& op, buffers arguments, const job& work,
                      memory_kind memory) {
  dispatcher& seam = dispatcher::start_call(ctx);
  seam.begin(op, arguments, memory);
  for (std::size_t i = 0; i < work.push_ends.size(); ++i) {
    seam.push(job_push(ctx, work, i, memory).get());
  }
  return seam.finish();
}

answer accumulate(context& ctx, const job& work, placement where) {
  const auto size = static_cast<std::int64_t>(work.slices.size() * work.op.cells());
  tensor output(ctx, {size}, work.op.output_type, where.output);
  const std::array arguments{to_read(work.slices.data(), work.slices.size() * sizeof(slice)),
                             to_write(output.bytes().data, output.bytes().size, where.output)};
  const outcome found = run_in_pushes(ctx, work.op, arguments, work, where.input);
  if (found.fault.kind != fault_kind::none) return {found};
  return {found, values_of(copy_to(ctx, output, memory_kind::host))};
}

answer accumulate_in_steps(context& ctx, const job& work, placement where) {
  const std::vector<slice>& slices = work.slices;
  accumulate_operation streamed = work.op;
  streamed.slots = std::ranges::count_if(
      slices, [&](const slice& each) { return each.begin < slices.front().end; });
  const auto cells = static_cast<std::int64_t>(streamed.cells());
  tensor output(ctx, {static_cast<std::int64_t>(streamed.slots) * cells}, streamed.output_type,
                where.output);
  const operation op = streamed;
  const std::array arguments{to_read(nullptr, 0),
                             to_write(output.bytes().data, output.bytes().size, where.output)};
  dispatcher& seam = dispatcher::start_call(ctx);
  seam.begin(op, arguments, where.input);

  job_taker events(ctx, work, where.input);
  values all;
  std::uint64_t saturated = 0;
  for (std::size_t opened = 0, closed = 0; closed < slices.size();) {
    const bool opens = opened < slices.size() && slices[opened].begin < slices[closed].end;
    if (!events.take_until(opens ? slices[opened].begin : slices[closed].end))
      return {events.found};
    if (opens) {
      seam.step(open_step{slices[opened++]});
      continue;
    }
    saturated = seam.step(close_step{}).tally.saturated;
    const values slots = values_of(copy_to(ctx, output, memory_kind::host));
    const auto first = slots.begin() + closed++ % streamed.slots * cells;
    all.insert(all.end(), first, first + cells);
  }
  events.take_until(INT64_MAX);
  events.found.tally.saturated = saturated;
  return {events.found, all, false};
}

fault_kind expect_as_the_reference(const job& work, const answer& actual) {
  context reference = context::open("reference");
  const answer expected = accumulate(reference, work.decoded());
  const auto members = [](const event_fault& fault) {
    return std::tuple(static_cast<int>(fault.kind), fault.index, fault.first, fault.second);
  };
  EXPECT_EQ(members(actual.found.fault), members(expected.found.fault));
  if (expected.found.fault.kind != fault_kind::none) return expected.found.fault.kind;

  event_tally tally = actual.found.tally;
  if (!actual.has_outside_windows) tally.outside_windows = expected.found.tally.outside_windows;
  EXPECT_EQ(tally, expected.found.tally);
  EXPECT_TRUE(!is_raw(work.format) || actual.found.words == work.words_leave);
  const double tolerance = work.op.accumulator == accumulator::latest ? 1e-14 : 0;
  EXPECT_TRUE(are_close(actual.output, expected.output, 0, tolerance));
  return fault_kind::none;
}

}  // namespace densefold::test
