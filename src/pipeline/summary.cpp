#include "pipeline/summary.hpp"

#include <algorithm>

#include "pipeline/recording_feed.hpp"

namespace densefold::detail {

void time_histogram::cover(std::int64_t earliest_us, std::int64_t latest_us,
                           std::uint64_t max_bins) {
  const auto last_index = [&](int bits) {
    return static_cast<std::uint64_t>(latest_us >> bits) -
           static_cast<std::uint64_t>(earliest_us >> bits);
  };
  int wider = shift;
  while (last_index(wider) >= max_bins) ++wider;
  if (wider == shift && last_index(wider) + 1 == bins.size()) return;

  time_histogram grown{wider, earliest_us >> wider, std::vector<bin>(last_index(wider) + 1)};
  for (std::int64_t i = 0; i < std::ssize(bins); ++i) {
    bin& merged = grown.at((first_bin + i) << shift);
    merged.off += bins[i].off;
    merged.on += bins[i].on;
  }
  *this = std::move(grown);
}

void recording_summary::add(const table_columns& block) {
  constexpr std::uint64_t max_bins = 512;
  const std::size_t size = block.t.size();
  if (size == 0) return;
  if (count == 0) first_us = last_us = earliest_us = latest_us = block.t.front();
  count += size;

  std::uint64_t steps_back = 0;
  for (std::size_t i = 1; i < size; ++i) steps_back += int{block.t[i] < block.t[i - 1]};
  inversions += steps_back + int{block.t.front() < last_us};
  last_us = block.t.back();
  const auto [least_us, most_us] = steps_back == 0 ? std::ranges::minmax({block.t.front(), last_us})
                                                   : std::ranges::minmax(block.t);
  earliest_us = std::min(earliest_us, least_us);
  latest_us = std::max(latest_us, most_us);

  const std::uint64_t num_on = std::ranges::count_if(block.p, [](std::int8_t p) { return p > 0; });
  positive += num_on;
  histogram.cover(earliest_us, latest_us, max_bins);
  if (time_histogram::bin& only = histogram.at(least_us); &only == &histogram.at(most_us)) {
    only.on += num_on;
    only.off += size - num_on;
  } else {
    for (std::size_t i = 0; i < size; ++i) {
      time_histogram::bin& own = histogram.at(block.t[i]);
      own.on += int{block.p[i] > 0};
      own.off += int{block.p[i] <= 0};
    }
  }

  bounds.width = std::max(bounds.width, std::ranges::max(block.x) + 1);
  bounds.height = std::max(bounds.height, std::ranges::max(block.y) + 1);
  const auto [width, height] = sensor.value_or(bounds);
  if (bounds.width <= width && bounds.height <= height) return;
  for (std::size_t i = 0; i < size; ++i) {
    out_of_range += int{block.x[i] >= width || block.y[i] >= height};
  }
}

std::optional<double> recording_summary::rate_hz() const {
  if (duration_us() == 0) return std::nullopt;
  return 1e6 * static_cast<double>(count) / static_cast<double>(duration_us());
}

recording_summary summarize(io::reader& file, std::optional<events::sensor_size> sensor,
                            io::pull_options options) {
  recording_summary found{.sensor = sensor};
  recording_feed(file, std::move(options)).each_block({}, [&](const events::view& block) {
    found.add(table_columns(block));
  });
  return found;
}

}  // namespace densefold::detail
