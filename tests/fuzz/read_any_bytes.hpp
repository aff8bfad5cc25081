#pragma once

#include <algorithm>
#include <stdexcept>

#include "densefold/io.hpp"

namespace densefold::test {

/// What must hold of reading any file at all. Returns whether it was accepted, and throws
/// `std::logic_error` if the reader broke a promise.
inline bool read_any_bytes(const std::filesystem::path& path) {
  const auto require = [](bool holds, const char* promise) {
    if (!holds) throw std::logic_error(promise);
  };
  try {
    const io::recording got = io::read(path);
    const std::uintmax_t size_bytes = std::filesystem::file_size(path);
    require(got.events.size() <= 6 * size_bytes, "a byte gives six events at most");
    require(got.trigger_events.size() == got.triggers, "every trigger is returned");
    require(std::ranges::all_of(got.events.p, [](int p) { return p == 0 || p == 1; }),
            "polarity is 0 or 1");
    require(std::ranges::all_of(got.events.t,
                                [](std::int64_t t) { return t >> 61 == 0 || t >> 61 == -1; }),
            "times are within 2^61");
    const auto [width, height] = got.sensor.value_or(events::sensor_size{1, 1});
    require(std::min(width, height) >= 1 && std::max(width, height) <= 65535,
            "a sensor's size is valid");
    return true;
  } catch (const data_error& refusal) {
    require(std::string_view(refusal.what()).starts_with(path.native()), "an error names the file");
    return false;
  }
}

}  // namespace densefold::test
