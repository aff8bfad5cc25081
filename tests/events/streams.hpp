#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <initializer_list>
#include <ostream>
#include <random>
#include <vector>

#include "densefold/events.hpp"

namespace densefold::test {

/// Wide enough to hold any wrong value.
struct event {
  std::int64_t t = 0;
  std::int64_t x = 0;
  std::int64_t y = 0;
  std::int64_t p = 1;

  bool operator==(const event&) const = default;
};

void PrintTo(const event& e, std::ostream* out);

struct stream : std::vector<event> {
  using vector::vector;
  operator events::view() const { return events::from_records(*this); }
};

/// ON events at pixel (0, 0).
stream at_times(std::initializer_list<std::int64_t> times);

/// From host arrays of the types of a `table`.
stream stream_of(const events::view& columns);

/// By the standard's formula, and not by the library's conversion.
double value_of(float16 number);

using values = std::vector<double>;
values values_of(const mutable_tensor_view& host_tensor);
values values_of(tensor&& host_tensor);

/// The sum of each outermost plane.
values totals_of(tensor&& host_tensor);

/// Whether the sizes match, and each value is within `absolute + relative |expected|`.
::testing::AssertionResult are_close(const values& actual, const values& expected,
                                     double absolute = 0, double relative = 0);

class random_source {
 public:
  explicit random_source(std::uint64_t seed) : engine_(seed) {}

  /// Both ends included. Unlike the standard distributions, the same with every library.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low +
           static_cast<std::int64_t>(engine_() % (static_cast<std::uint64_t>(high - low) + 1));
  }
  bool one_in(std::int64_t n) { return between(1, n) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<std::int64_t>(choices.size()) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

struct stream_recipe {
  events::sensor_size sensor{};
  std::size_t size = 0;
  std::int64_t first_us = 0;
  std::int64_t max_step_us = 3;
  bool is_awkward = false;  ///< With small steps back, pixels outside, and odd polarities.
};

stream random_stream(random_source& random, const stream_recipe& recipe);

}  // namespace densefold::test
