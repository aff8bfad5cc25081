#pragma once

#include <algorithm>
#include <fstream>
#include <random>
#include <stdexcept>
#include <tuple>

#include "densefold/io.hpp"

namespace densefold::test {

inline void require_promise(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

/// The slice must be `whole`, filtered.
inline void check_slice(const io::time_index& index, io::reader& file, const io::recording& whole,
                        std::int64_t start_us, std::int64_t end_us) {
  const io::recording part = index.slice(file, {.start_us = start_us, .end_us = end_us});
  const auto is_inside = [&](std::int64_t t) { return t >= start_us && t < end_us; };
  const auto event_at = [](const events::table& all, std::size_t i) {
    return std::tuple(all.t[i], all.x[i], all.y[i], all.p[i]);
  };
  std::size_t count = 0;
  for (std::size_t i = 0; i < whole.events.size(); ++i) {
    if (!is_inside(whole.events.t[i])) continue;
    require_promise(
        count < part.events.size() && event_at(part.events, count) == event_at(whole.events, i),
        "a slice has every event of its time, in order");
    ++count;
  }
  require_promise(count == part.events.size(), "a slice has no other events");
  std::vector<events::trigger> edges = whole.triggers;
  std::erase_if(edges, [&](const events::trigger& edge) { return !is_inside(edge.t); });
  require_promise(part.triggers == edges, "a slice has the triggers of its time");
}

/// Slices from the times of some events or triggers to those of others, near and far.
inline void check_slices(const std::filesystem::path& path, const io::recording& whole, int count) {
  std::vector<std::int64_t> times = whole.events.t;
  for (const events::trigger& edge : whole.triggers) times.push_back(edge.t);
  if (times.empty()) times.push_back(0);
  io::reader file(path);
  const io::time_index index(file);
  std::minstd_rand random(times.size());
  for (int i = 0; i < count; ++i) {
    const std::size_t first = random() % times.size();
    const std::size_t last = std::min(first + (random() >> random() % 32), times.size() - 1);
    const auto [start_us, end_us] = std::minmax(times[first], times[last]);
    check_slice(index, file, whole, start_us, end_us + i % 2);
  }
}

/// What must hold of reading any file as an array of numbers.
inline void read_any_array(const std::filesystem::path& path) try {
  const io::array got = io::read_array(path);
  require_promise(got.values.size() == got.shape.num_elements(), "an array has its shape");
  require_promise(got.values.size() <= std::filesystem::file_size(path),
                  "a byte gives one number at most");
} catch (const error& refusal) {
  require_promise(std::string_view(refusal.what()).starts_with(path.native()),
                  "an error names the file");
}

inline bool is_compressed_whole(const std::filesystem::path& path) {
  std::string start(2, '\0');
  std::ifstream(path).read(start.data(), 2);
  return start == "PK" || start == "\x1F\x8B" || start == "\x28\xB5";
}

/// A slice that goes by a bag's index relies on this.
inline bool is_nearly_sorted(const std::vector<std::int64_t>& times) {
  std::int64_t latest_us = INT64_MIN / 2;
  return std::ranges::all_of(
      times, [&](std::int64_t t) { return (latest_us = std::max(latest_us, t)) - t <= 10'000; });
}

/// What must hold of reading any file at all. Returns whether it was accepted, and throws
/// `std::logic_error` if the reader broke a promise.
inline bool read_any_bytes(const std::filesystem::path& path) {
  io::recording got;
  try {
    got = io::read(path);
  } catch (const data_error& refusal) {
    require_promise(std::string_view(refusal.what()).starts_with(path.native()),
                    "an error names the file");
    return false;
  }
  const bool is_bag = got.format == "rosbag" || got.format == "mcap" || got.format == "db3";
  const bool may_hold_more = is_bag || got.format == "aedat4" || got.format == "mat" ||
                             got.format == "evimo2" || is_compressed_whole(path);
  require_promise(may_hold_more || got.events.size() <= 6 * std::filesystem::file_size(path),
                  "a byte gives six events at most");
  require_promise(got.triggers.size() == got.num_triggers, "every trigger is returned");
  require_promise(std::ranges::all_of(got.events.p, [](int p) { return p == 0 || p == 1; }),
                  "polarity is 0 or 1");
  require_promise(std::ranges::all_of(got.events.t,
                                      [](std::int64_t t) { return t >> 61 == 0 || t >> 61 == -1; }),
                  "times are within 2^61");
  const auto [width, height] = got.sensor.value_or(events::sensor_size{1, 1});
  require_promise(std::min(width, height) >= 1 && std::max(width, height) <= 65535,
                  "a sensor's size is valid");
  if (!is_bag || is_nearly_sorted(got.events.t)) check_slices(path, got, 2);
  return true;
}

}  // namespace densefold::test
