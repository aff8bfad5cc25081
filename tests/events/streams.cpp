#include "events/streams.hpp"

#include <cmath>

#include "core/visit_dtype.hpp"

namespace densefold::test {

stream at_times(std::initializer_list<std::int64_t> times) {
  stream result;
  for (const std::int64_t t : times) result.push_back({t});
  return result;
}

values values_of(const tensor_view& host_tensor) {
  return detail::visit_dtype(host_tensor.dtype, [&]<class T>(T) {
    const auto* first = static_cast<const T*>(host_tensor.data);
    return values(first, first + host_tensor.shape.num_elements());
  });
}

values values_of(tensor&& host_tensor) { return values_of(tensor_view(host_tensor)); }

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
