#include "events/streams.hpp"

#include <cmath>
#include <span>

namespace densefold::test {
namespace {

template <class T>
void append_if_typed(const mutable_tensor_view& from, values& to) {
  if (from.dtype != dtype_of<T>()) return;
  for (const T value : std::span(static_cast<const T*>(from.data), from.shape.num_elements())) {
    if constexpr (std::is_same_v<T, float16>) {
      to.push_back(value_of(value));
    } else {
      to.push_back(static_cast<double>(value));
    }
  }
}

template <class... Types>
values values_as_one_of(const mutable_tensor_view& from) {
  values result;
  (append_if_typed<Types>(from, result), ...);
  return result;
}

}  // namespace

void PrintTo(const event& e, std::ostream* out) {
  *out << '(' << e.t << ", " << e.x << ", " << e.y << ", " << e.p << ')';
}

stream at_times(std::initializer_list<std::int64_t> times) {
  stream result;
  for (const std::int64_t t : times) result.push_back({t});
  return result;
}

stream stream_of(const events::view& columns) {
  stream result(columns.size);
  for (std::size_t i = 0; i < result.size(); ++i) {
    result[i] = {static_cast<const std::int64_t*>(columns.t.data)[i],
                 static_cast<const std::uint16_t*>(columns.x.data)[i],
                 static_cast<const std::uint16_t*>(columns.y.data)[i],
                 static_cast<const std::int8_t*>(columns.p.data)[i]};
  }
  return result;
}

double value_of(float16 number) {
  const int exponent = number.bits >> 10 & 31;
  const int fraction = number.bits & 1023;
  const double special = fraction == 0 ? INFINITY : NAN;
  const double finite =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  return (number.bits >> 15 != 0 ? -1 : 1) * (exponent == 31 ? special : finite);
}

values values_of(const mutable_tensor_view& host_tensor) {
  return values_as_one_of<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                          std::uint16_t, std::uint32_t, std::uint64_t, float16, float, double>(
      host_tensor);
}

values values_of(tensor&& host_tensor) { return values_of(mutable_tensor_view(host_tensor)); }

values totals_of(tensor&& host_tensor) {
  const values all = values_of(host_tensor);
  values totals(host_tensor.shape()[0]);
  for (std::size_t i = 0; i < all.size(); ++i) totals[i / (all.size() / totals.size())] += all[i];
  return totals;
}

::testing::AssertionResult are_close(const values& actual, const values& expected, double absolute,
                                     double relative) {
  if (actual.size() != expected.size()) {
    return ::testing::AssertionFailure()
           << actual.size() << " values; expected " << expected.size();
  }
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (std::abs(actual[i] - expected[i]) <= absolute + relative * std::abs(expected[i])) continue;
    return ::testing::AssertionFailure()
           << "value " << i << " is " << actual[i] << "; expected " << expected[i];
  }
  return ::testing::AssertionSuccess();
}

stream random_stream(random_source& random, const stream_recipe& recipe) {
  stream result(recipe.size);
  std::int64_t now = recipe.first_us;
  for (event& next : result) {
    next = {now, random.between(0, recipe.sensor.width - 1),
            random.between(0, recipe.sensor.height - 1), random.between(-1, 1)};
    now += random.between(0, recipe.max_step_us);
    if (!recipe.is_awkward) continue;
    if (random.one_in(20)) next.t -= random.between(1, random.pick({5, 500}));
    if (random.one_in(50)) next.x = random.pick({-1, recipe.sensor.width, 65534, 65536});
    if (random.one_in(50)) next.y = random.pick({-1, recipe.sensor.height, -65536});
    if (random.one_in(50)) next.p = random.pick({-256, -2, 2, 255, 256});
  }
  return result;
}

}  // namespace densefold::test
