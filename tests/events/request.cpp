#include "events/request.hpp"

#include <algorithm>
#include <functional>

#include "events/oracle.hpp"

namespace densefold::test {

using namespace events;

namespace {

std::int32_t small_between(random_source& random, std::int32_t low, std::int32_t high) {
  return static_cast<std::int32_t>(random.between(low, high));
}

bool is_inside(const event& e, sensor_size size) {
  return e.x >= 0 && e.x < size.width && e.y >= 0 && e.y < size.height;
}

}  // namespace

random_transform::random_transform(random_source& random, sensor_size sensor, stream input,
                                   int num_steps)
    : chain(num_steps > 0 ? transform(sensor) : transform()),
      size(sensor),
      moved(std::move(input)) {
  for (int step = 0; step < num_steps; ++step) add_step(random);
}

void random_transform::add_step(random_source& random) {
  const std::int32_t width = size.width;
  const std::int32_t height = size.height;
  const auto move = [&](sensor_size left, const std::function<void(event&)>& step) {
    for (event& e : moved) {
      const bool was_inside = is_inside(e, size);
      if (was_inside) step(e);
      if (!was_inside || !is_inside(e, left)) e.x = -1;
    }
    size = left;
  };
  const auto crop = [&](pixel corner, sensor_size left) {
    move(left, [&](event& e) { e = {e.t, e.x - corner.x, e.y - corner.y, e.p}; });
  };
  const auto scale = [&](double across, double down) {
    const auto times = [](std::int64_t at, double factor) {
      return static_cast<std::int32_t>(static_cast<double>(at) * factor);
    };
    move({times(width - 1, across) + 1, times(height - 1, down) + 1},
         [&](event& e) { e = {e.t, times(e.x, across), times(e.y, down), e.p}; });
  };
  const sensor_size smaller{small_between(random, (width + 1) / 2, width),
                            small_between(random, (height + 1) / 2, height)};
  const sensor_size any{smaller.width + small_between(random, 0, 3), smaller.height + 1};
  switch (random.between(0, 9)) {
    case 0: {
      const pixel corner{small_between(random, -2, width / 2),
                         small_between(random, -2, height / 2)};
      chain = chain.crop(corner, any);
      return crop(corner, any);
    }
    case 1:
      chain = chain.center_crop(any);
      return crop({(width - any.width) >> 1, (height - any.height) >> 1}, any);
    case 2: {
      const double across = random.pick({0.3, 0.5, 0.9});
      chain = chain.downsample(across, 0.75);
      return scale(across, 0.75);
    }
    case 3:
      chain = chain.downsample(smaller);
      return scale(1.0 * smaller.width / width, 1.0 * smaller.height / height);
    case 4:
      if (width < 2 || height < 2) return;
      chain = chain.halve();
      return move({width / 2, height / 2},
                  [](event& e) { e = {e.t, e.x % 2 + e.y % 2 == 2 ? e.x / 2 : -1, e.y / 2, e.p}; });
    case 5:
      chain = chain.flip_left_right();
      return move(size, [&](event& e) { e.x = width - 1 - e.x; });
    case 6:
      chain = chain.flip_up_down();
      return move(size, [&](event& e) { e.y = height - 1 - e.y; });
    case 7:
      chain = chain.flip_polarity();
      return move(size, [](event& e) { e.p = e.p > 0 ? 0 : 1; });
    case 8: {
      std::vector<pixel> dropped(5);
      for (pixel& at : dropped) {
        at = {small_between(random, -1, width), small_between(random, -1, height)};
      }
      chain = chain.drop(dropped);
      return move(size, [&](event& e) {
        for (const pixel& at : dropped) e.x = at.x == e.x && at.y == e.y ? -2 : e.x;
      });
    }
    default: {
      std::vector<std::uint8_t> is_kept(width * height);
      for (std::uint8_t& byte : is_kept) byte = random.pick({0, 1, 2, 255});
      chain = chain.mask(is_kept);
      return move(size, [&](event& e) { e.x = is_kept[e.y * width + e.x] != 0 ? e.x : -1; });
    }
  }
}

request::request(random_source& random, sensor_size sensor, const stream& input,
                 const request_recipe& recipe)
    : random_(random),
      transform_(random, sensor, input, recipe.has_transform ? small_between(random, 1, 4) : 0),
      times_{input.front().t, std::ranges::max(input, {}, &event::t).t} {
  what = random_options(recipe.kind, recipe.has_windows);
  const windowing windows = recipe.has_windows ? random_windows() : windowing{};
  const bool is_in_bins = recipe.kind != 1 && recipe.kind != 2 && recipe.kind != 5;
  const bool has_span = !recipe.has_windows && is_in_bins && random.one_in(3);
  const bool has_start = windows.duration_us != 0 && !windows.ends_us && random.one_in(2);
  const interval span = [&] {
    const std::int64_t one = random_time();
    const std::int64_t other = random_time();
    return interval{std::min(one, other), std::max(one, other)};
  }();
  std::visit(
      [&](auto& options) {
        options.sensor = sensor;
        options.windows = windows;
        options.transform = transform_.chain;
        options.memory = memory_kind::host;
        if (has_span || has_start) options.start_us = std::min(span.begin, times_.end);
        if (has_span) options.end_us = std::max(span.end, times_.begin);
      },
      what);
}

/// Often that of an event, and sometimes before or after them all.
std::int64_t request::random_time() {
  const stream& all = transform_.moved;
  if (random_.one_in(2)) return all[random_.between(0, std::ssize(all) - 1)].t;
  const std::int64_t margin = (times_.end - times_.begin) / 4 + 2;
  return random_.between(times_.begin - margin, times_.end + margin);
}

representation request::random_options(std::size_t kind, bool has_windows) {
  const std::int64_t span = times_.end - times_.begin;
  const std::int64_t bins = random_.between(1, 6);
  const convention maybe_rvt = random_.pick({convention::densefold, convention::rvt});
  const auto wraps = random_.pick<std::optional<bool>>({std::nullopt, std::nullopt, true, false});
  const auto sampled = [&](auto options) {
    const std::int64_t mode = random_.between(0, has_windows ? 1 : 2);
    if (mode == 0) options.bins = bins;
    const std::int64_t window_us = span / bins + 1;
    if (mode == 1 && !has_windows) options.window_us = static_cast<double>(window_us);
    if (mode == 2) {
      for (std::int64_t k = 0; k < bins; ++k) instants_.push_back(random_time());
      std::ranges::sort(instants_);
      instants_.back() = std::max(instants_.back(), times_.begin);
      options.times_us = instants_;
    }
    return options;
  };
  // A source of its own, so that a draw for one representation changes no case of another.
  random_source variants(span + bins);
  switch (kind) {
    case 0: {
      voxel_options options{
          .bins = bins,
          .convention = random_.pick({convention::densefold, convention::e2vid, convention::dsec})};
      const auto [width, height] = transform_.size;
      options.normalize = random_.one_in(3);
      options.separate_polarities = variants.one_in(3);
      // The oracle moves events, whereas a transform moves a rectified picture.
      if (!options.normalize && transform_.chain.input_size().width == 0 && random_.one_in(2)) {
        for (std::int32_t i = 0; i < 2 * width * height; ++i) {
          const std::int32_t own = i % 2 == 0 ? i / 2 % width : i / 2 / width;
          rectify_map_.push_back(own + random_.between(-250, 250) / 100.0F);
        }
        options.rectify_map = rectify_map_;
      }
      tolerance_ = options.normalize ? 2e-6 : (rectify_map_.empty() ? 0 : 2e-7);
      return options;
    }
    case 1: {
      frame_options options{
          .binary = variants.one_in(3),
          .convention = variants.pick({convention::densefold, convention::spikingjelly})};
      if (random_.one_in(3)) {
        options.count_bins = bins;
      } else if (!has_windows || !random_.one_in(2)) {
        options.bins = bins;
      }
      return options;
    }
    case 2: tolerance_ = 2e-7; return sampled(surface_options{.tau_us = span / 3.0 + 1});
    case 3:
      return histogram_options{.bins = random_.pick({bins, 22L}),
                               .cutoff = random_.pick({1, 3, 255, 1000}),
                               .wraps = wraps,
                               .convention = maybe_rvt};
    case 4:
      return density_options{.bins = random_.pick({bins, maybe_rvt == convention::rvt ? 10L : 62L}),
                             .cutoff = random_.pick<std::optional<std::int32_t>>({{}, {}, 2, 127}),
                             .wraps = wraps,
                             .convention = maybe_rvt};
    case 5: tolerance_ = 1e-6; return sampled(tore_options{.depth = random_.pick({1, 2, 3, 7})});
    case 6:
      return bina_rep_options{.frames = random_.between(1, 2), .bits = random_.pick({1, 3, 8, 24})};
    default:
      tolerance_ = 1e-7;
      return hats_options{.cell_size = random_.pick({5, 8}),
                          .patch_size = random_.pick({1, 3, 5}),
                          .max_age_us = span / random_.pick({1, 10}) + 1,
                          .tau_us = span / 20.0 + 1,
                          .decay = random_.pick({decay::exponential, decay::linear})};
  }
}

windowing request::random_windows() {
  const std::int64_t number = random_.between(1, 4);
  if (random_.one_in(3)) {
    while (std::ssize(list_) < number) {
      const std::int64_t one = random_time();
      const std::int64_t other = random_.one_in(8) ? one : random_time();
      list_.push_back({std::min(one, other), std::max(one, other)});
    }
    // Windows that all miss the events are refused.
    list_[0] = {std::min(list_[0].begin, times_.end), std::max(list_[0].end, times_.begin)};
    return {.list = list_};
  }
  const bool by_count = random_.one_in(2);
  const std::int64_t length =
      (by_count ? std::ssize(transform_.moved) : times_.end - times_.begin) / number + 1;
  windowing windows{.duration_us = by_count ? 0 : length, .count = by_count ? length : 0};
  if (random_.one_in(2)) {
    while (std::ssize(instants_) < number) instants_.push_back(random_time());
    instants_[0] = std::clamp(instants_[0], times_.begin, times_.end);
    windows.ends_us = instants_;
  } else {
    windows.step = random_.pick({0L, length / 2 + 1, length * 3 / 2});
  }
  return windows;
}

::testing::AssertionResult request::is_met_by(const values& actual) const {
  representation after_transform = what;
  std::visit([&](auto& options) { options.sensor = transform_.size; }, after_transform);
  return are_close(actual,
                   oracle::compute(oracle::repaired(transform_.moved, what), after_transform),
                   tolerance_, tolerance_);
}

small_sample::small_sample(random_source& random)
    : sensor{small_between(random, 1, 19), small_between(random, 1, 9)},
      input(random_stream(
          random,
          {.sensor = sensor,
           .size = static_cast<std::size_t>(random.between(1, random.pick({8, 700, 700}))),
           .first_us = random.pick<std::int64_t>({0, -5000, 1'700'000'000'123'457, 1LL << 60}),
           .max_step_us = random.pick<std::int64_t>({1, 100, 30'000, 3'000'000'000}),
           .is_awkward = random.one_in(2)})) {}

}  // namespace densefold::test
