#pragma once

#include <cstdint>
#include <vector>

#include "events/streams.hpp"

namespace densefold::test {

/// A random chain of steps, beside what their definitions make of some events.
struct random_transform {
  /// A dropped event stays in `moved`, at x = -1, since it still counts for spans.
  random_transform(random_source& random, events::sensor_size sensor, stream input, int num_steps);

  events::transform chain;
  events::sensor_size size;
  stream moved;

 private:
  void add_step(random_source& random);
};

inline constexpr std::size_t num_representations = std::variant_size_v<events::representation>;

struct request_recipe {
  std::size_t kind = 0;  ///< An index into `events::representation`.
  bool has_windows = false;
  bool has_transform = false;
};

/// Random options that suit some events, and the arrays that they borrow.
class request {
 public:
  request(random_source& random, events::sensor_size sensor, const stream& input,
          const request_recipe& recipe);
  request(const request&) = delete;
  request& operator=(const request&) = delete;

  /// Whether `actual` is what the oracle gives, as nearly as the headers promise.
  ::testing::AssertionResult is_met_by(const values& actual) const;

  events::representation what;

 private:
  events::representation random_options(std::size_t kind, bool has_windows);
  events::windowing random_windows();
  std::int64_t random_time();

  random_source& random_;
  random_transform transform_;
  interval times_;
  double tolerance_ = 0;  ///< Of the value, or of 1.
  std::vector<interval> list_;
  std::vector<std::int64_t> instants_;
  std::vector<float> rectify_map_;
};

/// A few hundred events at most, on a small sensor, at any scale of time, and often awkward.
struct small_sample {
  explicit small_sample(random_source& random);

  events::sensor_size sensor;
  stream input;
};

}  // namespace densefold::test
