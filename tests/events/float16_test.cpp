#include <cmath>

#include "events/oracle.hpp"
#include "events/request.hpp"
#include "support/backends.hpp"
#include "support/guarded_bytes.hpp"

namespace densefold::test {
namespace {

using namespace events;

values in_float16(values exact) {
  for (double& value : exact) value = value == 0 ? 0 : oracle::nearest_float16(value);
  return exact;
}

TEST(float16_values, widen_exactly) {
  for (int bits = 0; bits <= 0xFFFF; ++bits) {
    const float16 number{static_cast<std::uint16_t>(bits)};
    const auto widened = static_cast<float>(number);
    ASSERT_TRUE(std::isnan(value_of(number)) ? std::isnan(widened) : widened == value_of(number))
        << bits;
  }
}

using float16_tensors = backend_test;
DENSEFOLD_ON_EVERY_BACKEND(float16_tensors);

// A pixel's one event leaves its share of the span in the second bin, so times choose the values.
TEST_P(float16_tensors, round_at_every_edge_up_to_one) {
  constexpr int span_bits = 40;
  static const stream input = [] {
    stream events;
    for (std::uint16_t bits = 0; bits < 0x3C00; ++bits) {
      const double twice = value_of({bits}) + value_of({static_cast<std::uint16_t>(bits + 1)});
      const auto edge = static_cast<std::int64_t>(std::ldexp(twice, span_bits - 1));
      // The next float32 on either side; or else a step so small that float32 rounds it away.
      const std::int64_t step = bits % 7 == 0 ? 1 : (edge >> 23) + 1;
      for (const std::int64_t t : {edge - step, edge, edge + step}) {
        events.push_back({t, std::ssize(events) % 256, std::ssize(events) / 256, bits % 3});
      }
    }
    return events;
  }();
  const voxel_options options{.sensor = {256, 180},
                              .bins = 2,
                              .start_us = 0,
                              .end_us = 1LL << span_bits,
                              .dtype = dtype::float16};
  static const values expected = in_float16(oracle::compute(input, options));
  EXPECT_TRUE(are_close(values_of(voxel_grid(ctx(), input, options)), expected));
}

TEST_P(float16_tensors, round_large_sums_to_even_and_saturate) {
  stream input;
  for (const event& run : {event{2049, 0}, {2051, 1}, {4099, 2, 0, 0}, {65'600, 3, 0, 0}}) {
    input.insert(input.end(), run.t, {0, run.x, 0, run.p});
  }
  EXPECT_EQ(
      values_of(voxel_grid(ctx(), input, {.sensor = {4, 1}, .bins = 1, .dtype = dtype::float16})),
      (values{2048, 2052, -4100, -65'504}));
  EXPECT_EQ(values_of(frames(ctx(), input, {.sensor = {4, 1}, .bins = 1, .dtype = dtype::float16})),
            (values{0, 0, 2048, 2048, 2048, 2048, 0, 0}));
}

TEST_P(float16_tensors, are_the_float32_ones_rounded) {
  for (std::uint64_t seed = 0; seed < 3 * num_representations; ++seed) {
    SCOPED_TRACE(seed);
    random_source random(seed);
    const auto [sensor, input] = small_sample(random);
    const request asked(random, sensor, input, {seed % num_representations, random.one_in(3)});
    if (std::holds_alternative<histogram_options>(asked.what)) continue;
    if (std::holds_alternative<density_options>(asked.what)) continue;
    tensor wide = compute(ctx(), input, asked.what);
    guarded_bytes memory(2 * wide.shape().num_elements(), 2);
    const mutable_tensor_view narrow{memory.bytes().data(), wide.shape(), dtype::float16};
    compute_into(ctx(), input, asked.what, narrow);
    EXPECT_TRUE(are_close(values_of(narrow), in_float16(values_of(wide))));
  }
}

}  // namespace
}  // namespace densefold::test
