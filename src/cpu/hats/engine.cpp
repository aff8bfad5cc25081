#include "cpu/hats/engine.hpp"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "base/cancellation.hpp"
#include "base/types.hpp"
#include "cpu/accumulate/input.hpp"
#include "cpu/hats/kernels.hpp"
#include "cpu/prefetch.hpp"

namespace densefold::detail::cpu {
namespace {

// A *decay* says how pairs are summed. For a crowded group it also has a `pixel_sum`, of one
// pixel's events in reach, whose times count from an origin.

/// Counts pairs and sums their ages, exactly, as every backend does.
struct linear_decay {
  __extension__ using wide = __int128;
  using sum = patch_sum;
  struct pixel_sum {
    wide times;
    std::int64_t count;
  };

  hats_rule rule;

  void add_pair(sum& total, std::int32_t age_us) const { total.add(age_us); }
  void add_selves(sum& total, std::uint64_t count) const { total.pairs += count; }
  double finish(const sum& total, std::uint32_t size) const { return rule.finish(total, size); }

  bool needs_new_origin(std::int64_t) const { return false; }
  std::int64_t term_at(std::int64_t time_us) const { return time_us; }
  void change(pixel_sum& own, std::int64_t time_us, int sign) const {
    own = {own.times + wide{time_us} * sign, own.count + sign};
  }
  auto pairs_with(std::int64_t time_us) const {
    return [time_us](sum& total, const pixel_sum& earlier) {
      const wide ages =
          (wide{total.high} << 64 | total.low) + wide{time_us} * earlier.count - earlier.times;
      total = {static_cast<std::uint64_t>(ages), static_cast<std::uint64_t>(ages >> 64),
               total.pairs + earlier.count};
    };
  }
};

/// Sums doubles. One thread sums a group, in an order that no other group affects.
struct exponential_decay {
  using sum = double;
  struct pixel_sum {
    double weights;  ///< As they would be at the origin, and so at least 1 each.
    std::int64_t count;
  };

  hats_rule rule;
  std::span<const double> weights;  ///< Of the least ages.

  double weight_at(std::uint64_t age_us) const {
    return age_us < weights.size() ? weights[age_us]
                                   : rule.weight_at(static_cast<std::int64_t>(age_us));
  }
  void add_pair(sum& total, std::int32_t age_us) const { total += weight_at(age_us); }
  void add_selves(sum& total, std::uint64_t count) const { total += static_cast<double>(count); }
  double finish(sum total, std::uint32_t size) const { return total * (1.0 / std::max(size, 1U)); }

  bool needs_new_origin(std::int64_t time_us) const {
    return static_cast<double>(time_us) > 200 * rule.tau_us;
  }
  double term_at(std::int64_t time_us) const { return 1 / weight_at(time_us); }
  void change(pixel_sum& own, double term, int sign) const {
    own.count += sign;
    own.weights = own.count > 0 ? own.weights + sign * term : 0;
  }
  auto pairs_with(double term) const {
    return [scale = 1 / term](sum& total, const pixel_sum& earlier) {
      total += earlier.weights * scale;
    };
  }
};

/// What the threads share of one chunk.
template <class Decay>
struct hats_chunk {
  /// The longest reach for which a chunk's times are kept in 32 bits. Beyond it, indices stand for
  /// them, and every group counts as crowded.
  static constexpr std::int64_t narrow_us = (1 << 30) - 1;
  static constexpr std::size_t pairs_at_once = 32;  ///< Events whose pairs are listed together.

  Decay decay;
  pixel_mover mover;
  event_reader events{};  ///< With the halo.
  std::size_t halo_events = 0;
  unsigned num_threads = 1;  ///< A power of two.
  typename Decay::sum* sums = nullptr;
  std::uint32_t* group_sizes = nullptr;

  const hats_rule& rule() const { return decay.rule; }
  bool is_narrow() const { return rule().oldest_us() <= narrow_us; }
  /// Up to this many events in reach, listing pairs is quicker than going through a patch.
  std::size_t max_lag() const { return std::clamp<std::uint64_t>(rule().patch_values(), 48, 4096); }
  std::size_t list_words() const { return 2 * pairs_at_once * max_lag() + pair_margin; }
  std::size_t taken_words() const { return events.count + pair_margin; }
  std::size_t sorted_words() const { return max_lag() + events.count + 2 * pair_margin; }
  std::size_t thread_words() const {
    return 3 * taken_words() + 2 * (sorted_words() + list_words() + rule().groups());
  }
  /// With room to spare, so that a warm call with somewhat more events allocates nothing.
  std::size_t reserved_thread_words() const {
    hats_chunk longer = *this;
    longer.events.count = std::bit_ceil(std::max<std::uint64_t>(events.count, 1 << 16));
    return longer.thread_words();
  }
  events::sensor_size cell() const {
    return {std::min(rule().cell_size, mover.size().width),
            std::min(rule().cell_size, mover.size().height)};
  }
};

/// One thread's work on a chunk.
template <class Decay>
class group_pairer {
 public:
  using pixel_sum = typename Decay::pixel_sum;

  /// `pixels` has room for a sum for each pixel of a cell.
  group_pairer(const hats_chunk<Decay>& chunk, unsigned thread, std::int32_t* words,
               pixel_sum* pixels)
      : chunk_(chunk), decay_(chunk.decay), thread_(thread), pixel_sums_(pixels) {
    const auto take = [&words](std::size_t count) { return std::exchange(words, words + count); };
    const auto take_with_margins = [&] {
      std::int32_t* const room = take(chunk.sorted_words());
      std::fill_n(room, chunk.max_lag() + pair_margin, 0);
      return room + chunk.max_lag() + pair_margin;
    };
    taken_ = {take(chunk.taken_words()), take(chunk.taken_words()), take(chunk.taken_words())};
    times_ = take_with_margins();
    pixels_ = take_with_margins();
    list_ = {take(chunk.list_words()), take(chunk.list_words())};
    ends_ = {take(chunk.rule().groups()), chunk.rule().groups()};
    halo_sizes_ = take(chunk.rule().groups());
  }

  void run() {
    sort_by_group();
    std::size_t begin = 0;
    for (std::uint32_t g = 0; g < ends_.size() && !(g % 64 == 0 && is_cancelled()); ++g) {
      const group_events group{times_ + begin, pixels_ + begin, ends_[g] - begin,
                               static_cast<std::size_t>(halo_sizes_[g])};
      begin = ends_[g];
      if (group.size == group.first_own) continue;
      chunk_.group_sizes[g] += group.size - group.first_own;
      const std::uint64_t first_place = g * decay_.rule.patch_values();
      decay_.add_selves(chunk_.sums[first_place + decay_.rule.patch_values() / 2],
                        group.size - group.first_own);
      if (is_crowded(group)) {
        sum_by_pixels(group, chunk_.sums + first_place);
      } else {
        list_pairs_of(group, static_cast<std::int32_t>(first_place));
      }
    }
    add_listed_pairs();
  }

 private:
  void sort_by_group() {
    std::ranges::fill(ends_, 0);
    take_events(0, chunk_.halo_events);
    std::ranges::copy(ends_, halo_sizes_);
    take_events(chunk_.halo_events, chunk_.events.count);
    std::int32_t total = 0;
    for (std::int32_t& size : ends_) total += std::exchange(size, total);
    std::int32_t* const ends = ends_.data();
    std::int32_t* const times = times_;
    std::int32_t* const pixels = pixels_;
    const labelled_events taken = taken_;
    for (std::size_t i = 0; i < taken.size; ++i) {
      constexpr std::size_t lead = 24;
      const std::int32_t soon = ends[taken.groups[std::min(i + lead, taken.size - 1)]];
      prefetch_for_write(times, soon);
      prefetch_for_write(pixels, soon);
      const std::int32_t place = ends[taken.groups[i]]++;
      times[place] = taken.times[i];
      pixels[place] = taken.pixels[i];
    }
    std::fill_n(times + total, pair_margin, 0);
    std::fill_n(pixels + total, pair_margin, 0);
  }

  /// Notes those of the events that are in the thread's groups, and counts them in `ends_`.
  void take_events(std::size_t first, std::size_t end) {
    const pixel_mover mover = chunk_.mover;
    const label_rule rule{mover.size(), decay_.rule.cell_size, mover.rule.flips_polarity,
                          static_cast<std::int32_t>(thread_),
                          static_cast<std::int32_t>(chunk_.num_threads)};
    const std::uint64_t origin_us = chunk_.events.t[0];
    const bool is_narrow = chunk_.is_narrow();
    std::int32_t* const sizes = ends_.data();
    column_block source;
    std::int32_t times[block_events];
    std::uint16_t moved_x[block_events];
    std::uint16_t moved_y[block_events];
    for (std::size_t size = 0; first < end; first += size) {
      size = std::min(block_events, end - first);
      plain_columns block = source.load(chunk_.events, mover.sensor, first, size);
      for (std::size_t i = 0; i < size; ++i) {
        const std::uint64_t time = is_narrow ? block.t[i] - origin_us : first + i;
        times[i] = static_cast<std::int32_t>(time & INT32_MAX);
      }
      if (mover.rule.has_table()) {
        // A dropped event moves to -1, which as 65535 is outside any picture.
        for (std::size_t i = 0; i < size; ++i) {
          const events::pixel to = mover(block.x[i], block.y[i]);
          moved_x[i] = static_cast<std::uint16_t>(std::max(to.x, -1));
          moved_y[i] = static_cast<std::uint16_t>(std::max(to.y, -1));
        }
        block.x = moved_x;
        block.y = moved_y;
      }
      const std::size_t before = taken_.size;
      label_events(block, times, size, rule, taken_);
      for (const std::int32_t group : std::span(taken_.groups, taken_.size).subspan(before)) {
        ++sizes[group];
      }
    }
  }

  bool is_crowded(const group_events& group) const {
    const hats_rule& rule = decay_.rule;
    if (!chunk_.is_narrow() || rule.cell_size > INT16_MAX || rule.values() > INT32_MAX) return true;
    const std::size_t lag = pairs_.max_lag + 1;
    int is_in_reach = 0;
    for (std::size_t i = std::max(lag, group.first_own); i < group.size; ++i) {
      is_in_reach |= int{group.times[i] - group.times[i - lag] <= pairs_.oldest_us};
    }
    return is_in_reach != 0;
  }

  void list_pairs_of(const group_events& group, std::int32_t first_place) {
    constexpr std::size_t step = hats_chunk<Decay>::pairs_at_once;
    for (std::size_t i = group.first_own; i < group.size; i += step) {
      if (i % 4096 >= 4096 - step && is_cancelled()) return;
      list_pairs(group, i, std::min(i + step, group.size), pairs_, first_place, list_);
      if (list_.size > step * pairs_.max_lag) add_listed_pairs();
    }
  }

  void add_listed_pairs() {
    const Decay decay = decay_;  // A copy, which the stores below cannot alias.
    typename Decay::sum* const sums = chunk_.sums;
    const pair_list list = list_;
    for (std::size_t i = 0; i < list.size; ++i) decay.add_pair(sums[list.places[i]], list.ages[i]);
    list_.size = 0;
  }

  void sum_by_pixels(const group_events& group, typename Decay::sum* patch) {
    const Decay decay = decay_;
    const hats_rule& rule = decay.rule;
    const auto [width, height] = chunk_.cell();
    // Each group leaves the pixels' sums empty, so only the first has to clear them.
    if (!std::exchange(has_pixel_sums_, true)) {
      std::fill_n(pixel_sums_, static_cast<std::size_t>(width) * height, pixel_sum{});
    }
    const std::int64_t oldest_us = rule.oldest_us();
    const auto time_of = [&, is_narrow = chunk_.is_narrow()](std::size_t i) -> std::int64_t {
      return is_narrow ? group.times[i]
                       : std::clamp(chunk_.events.t[group.times[i]], -max_time_us, max_time_us);
    };
    const auto in_picture = [&](std::size_t i) {
      return events::pixel{group.pixels[i] & 0xFFFF, group.pixels[i] >> 16 & 0xFFFF};
    };
    const events::pixel corner{in_picture(0).x / rule.cell_size * rule.cell_size,
                               in_picture(0).y / rule.cell_size * rule.cell_size};
    const auto sum_of = [&, width = width](std::size_t i) -> pixel_sum& {
      return pixel_sums_[(in_picture(i).y - corner.y) * width + in_picture(i).x - corner.x];
    };

    // Events [oldest, i) are in the sums.
    std::size_t oldest = 0;
    std::int64_t origin_us = time_of(0);
    const auto term_of = [&](std::size_t i) { return decay.term_at(time_of(i) - origin_us); };
    for (std::size_t i = 0; i < group.size && !(i % 256 == 255 && is_cancelled()); ++i) {
      for (; oldest < i && time_of(i) - time_of(oldest) > oldest_us; ++oldest) {
        decay.change(sum_of(oldest), term_of(oldest), -1);
      }
      if (decay.needs_new_origin(time_of(i) - origin_us)) {
        origin_us = time_of(oldest);
        for (std::size_t j = oldest; j < i; ++j) sum_of(j) = {};
        for (std::size_t j = oldest; j < i; ++j) decay.change(sum_of(j), term_of(j), 1);
      }
      const auto term = term_of(i);
      if (i >= group.first_own) {
        const auto add = decay.pairs_with(term);
        const std::int32_t left = in_picture(i).x - corner.x - rule.patch_size / 2;
        const std::int32_t top = in_picture(i).y - corner.y - rule.patch_size / 2;
        const std::int32_t first_column = std::max(rule.first_paired(), -left);
        const std::int32_t end_column = std::min(rule.patch_size, width - left);
        for (std::int64_t row = std::max(rule.first_paired(), -top);
             row < std::min(rule.patch_size, height - top); ++row) {
          for (std::int32_t column = first_column; column < end_column; ++column) {
            add(patch[row * rule.patch_size + column],
                pixel_sums_[(top + row) * width + left + column]);
          }
        }
      }
      decay.change(sum_of(i), term, 1);
    }
    for (; oldest < group.size; ++oldest) sum_of(oldest) = {};
  }

  const hats_chunk<Decay>& chunk_;
  const Decay& decay_;
  const pair_rule pairs_{saturated<std::int32_t>(decay_.rule.oldest_us()), decay_.rule.patch_size,
                         decay_.rule.first_paired(), chunk_.max_lag()};
  unsigned thread_;
  pixel_sum* pixel_sums_;
  bool has_pixel_sums_ = false;

  labelled_events taken_;
  std::int32_t* times_ = nullptr;  ///< These two are by group.
  std::int32_t* pixels_ = nullptr;
  std::span<std::int32_t> ends_;  ///< Of each group.
  std::int32_t* halo_sizes_ = nullptr;
  pair_list list_;
};

}  // namespace

void hats_engine::run(const hats_rule& op, const pixel_mover& mover, const event_reader& events,
                      dtype type, void* output) {
  if (op.is_linear) return run_with(linear_decay{op}, mover, events, type, output);
  // A table of the weights of the least ages spares most pairs an `exp`, and has the same bits.
  // Few events would not repay a long table, but the room for it does not depend on them.
  constexpr std::uint64_t most_weights = 1 << 15;
  const std::uint64_t room = std::min(op.oldest_us() + std::uint64_t{1}, most_weights);
  const std::span weights(weights_.reserve<double>(room, shared_.costs),
                          std::min(room, events.count));
  for (std::int64_t age_us = 0; double& weight : weights) weight = op.weight_at(age_us++);
  run_with(exponential_decay{op, weights}, mover, events, type, output);
}

template <class Decay>
void hats_engine::run_with(const Decay& decay, const pixel_mover& mover, const event_reader& events,
                           dtype type, void* output) {
  constexpr std::uint64_t events_per_thread = 1 << 14;
  constexpr std::uint64_t chunk_events = 1 << 18;
  using pixel_sum = typename Decay::pixel_sum;
  const hats_rule& op = decay.rule;
  call_costs& costs = shared_.costs;
  hats_chunk<Decay> chunk{
      .decay = decay,
      .mover = mover,
      .num_threads = std::bit_floor(shared_.threads_for(events.count, events_per_thread)),
      .sums = sums_.reserve<typename Decay::sum>(op.values(), costs),
      .group_sizes = group_sizes_.reserve<std::uint32_t>(op.groups(), costs)};
  const std::size_t cell_pixels =
      static_cast<std::size_t>(chunk.cell().width) * chunk.cell().height;
  auto* const pixels = pixels_.reserve<pixel_sum>(chunk.num_threads * cell_pixels, costs);
  std::fill_n(chunk.sums, op.values(), typename Decay::sum{});
  std::fill_n(chunk.group_sizes, op.groups(), 0);

  const auto first_from = [&](std::uint64_t low, std::uint64_t high, std::int64_t time_us) {
    return first_not(low, high, [&](std::uint64_t i) { return events.t[i] < time_us; });
  };
  const std::uint64_t scratch_before = costs.scratch_bytes;
  for (std::uint64_t begin = 0, end = 0; begin < events.count; begin = end) {
    throw_if_cancelled();
    const std::int64_t begin_us = std::clamp(events.t[begin], -max_time_us, max_time_us);
    const std::uint64_t first = first_from(0, begin, begin_us - op.oldest_us());
    // A long halo gets a long chunk, so that few events are taken more than twice.
    end = std::min(begin + std::max(chunk_events, 2 * (begin - first)), events.count);
    if (events.count - end < chunk_events / 2) end = events.count;
    if (chunk.is_narrow()) end = first_from(begin + 1, end, begin_us + chunk.narrow_us);
    chunk.events = events.subrange(first, end);
    chunk.halo_events = begin - first;
    costs.scratch_bytes = scratch_before;
    auto* const words =
        words_.reserve<std::int32_t>(chunk.num_threads * chunk.reserved_thread_words(), costs);
    shared_.pool.run(chunk.num_threads, chunk.num_threads, [&](std::size_t i) {
      group_pairer<Decay>(chunk, i, words + i * chunk.thread_words(), pixels + i * cell_pixels)
          .run();
    });
  }

  visit_float_output(type, [&]<class Out>(Out) {
    Out* out = static_cast<Out*>(output);
    const auto* sum = chunk.sums;
    for (const std::uint32_t size : std::span(chunk.group_sizes, op.groups())) {
      for (std::uint64_t i = 0; i < op.patch_values(); ++i) {
        out[i] = to_output<Out>(decay.finish(sum[i], size));
      }
      out += op.patch_values();
      sum += op.patch_values();
    }
  });
}

}  // namespace densefold::detail::cpu
