// However events are laid out in memory or cut into pushes, the result is the same.

#include <algorithm>
#include <array>
#include <cstring>

#include "base/types.hpp"
#include "events/oracle.hpp"
#include "events/streams.hpp"
#include "support/backends.hpp"

namespace densefold::test {
namespace {

using namespace events;

/// Copies one field into `target`, and changes the stream to what its type made of each value.
void store(stream& input, std::int64_t event::* member, const column& target) {
  densefold::detail::visit_integer(target.dtype, [&]<class T>(T) {
    auto* address = static_cast<std::byte*>(const_cast<void*>(target.data));
    for (event& e : input) {
      const auto value = static_cast<T>(target.dtype == dtype::boolean ? e.*member > 0 : e.*member);
      std::memcpy(address, &value, sizeof value);
      address += target.stride_bytes;
      e.*member = value > 0 ? static_cast<std::int64_t>(std::min<std::uint64_t>(value, INT64_MAX))
                            : static_cast<std::int64_t>(value);
    }
  });
}

class event_layouts : public backend_test {
 protected:
  void expect_oracles_grid(const view& laid_out, const stream& input, sensor_size sensor) {
    const voxel_options options{.sensor = sensor, .bins = 3};
    EXPECT_TRUE(are_close(values_of(voxel_grid(ctx(), laid_out, options)),
                          oracle::compute(oracle::in_order(input), options)));
    EXPECT_EQ(ctx().last_report().events.odd_polarity,
              std::ranges::count_if(input, [](const event& e) { return e.p < -1 || e.p > 1; }));
  }
};
DENSEFOLD_ON_EVERY_BACKEND(event_layouts);

TEST_P(event_layouts, columns_and_records_of_any_types_order_and_alignment) {
  using enum dtype;
  constexpr std::array members{&event::t, &event::x, &event::y, &event::p};
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    random_source random(seed);
    stream input = random_stream(random, {{30, 11}, 1100 + seed, 1000, 3, true});
    const auto coordinate = [&] {
      return random.one_in(2) ? random.pick({int16, uint16})
                              : random.pick({int8, uint8, int32, uint32, int64, uint64});
    };
    std::array<column, 4> columns{
        column{nullptr, random.pick({int64, int64, uint64, int32, uint32, int16, uint16})},
        column{nullptr, coordinate()}, column{nullptr, coordinate()},
        column{nullptr, random.pick({boolean, int8, uint8, int16, uint16, int32, int64, uint64})}};

    // Each buffer ends with its last value, so that a sanitizer sees any read beyond.
    std::array<std::vector<std::byte>, 4> memory;
    const std::size_t misalignment = random.pick({0, 0, 1, 3});
    if (seed % 2 == 0) {
      std::array<std::size_t, 4> offsets{};
      std::size_t used = 0;
      for (std::size_t k = 0, first = random.between(0, 3); k < 4; ++k) {
        offsets[(first + k) % 4] = used;
        used += size_of(columns[(first + k) % 4].dtype);
      }
      const std::size_t stride = used + random.pick({0, 0, 1, 3, 20});
      memory[0].resize(misalignment + (input.size() - 1) * stride + used);
      for (std::size_t k = 0; k < 4; ++k) {
        columns[k].data = memory[0].data() + misalignment + offsets[k];
        columns[k].stride_bytes = stride;
      }
    } else {
      for (std::size_t k = 0; k < 4; ++k) {
        const std::size_t size = size_of(columns[k].dtype);
        columns[k].stride_bytes = size * random.pick({1, 1, 1, 2});
        memory[k].resize(misalignment + (input.size() - 1) * columns[k].stride_bytes + size);
        columns[k].data = memory[k].data() + misalignment;
      }
    }
    for (std::size_t k = 0; k < 4; ++k) store(input, members[k], columns[k]);
    expect_oracles_grid({columns[0], columns[1], columns[2], columns[3], input.size()}, input,
                        {30, 11});
  }
}

TEST_P(event_layouts, the_records_of_tonic_and_metavision) {
  struct [[gnu::packed]] tonic_record {
    std::int16_t x, y;
    std::int64_t t;
    bool p;
  };
  struct metavision_record {
    std::uint16_t x, y;
    std::int16_t p;
    std::int64_t t;
  };
  random_source random(1);
  const stream input = random_stream(random, {{300, 7}, 2500, 1LL << 40});
  std::vector<tonic_record> tonic;
  std::vector<metavision_record> metavision;
  for (const auto [t, x, y, p] : input) {
    tonic.push_back({static_cast<std::int16_t>(x), static_cast<std::int16_t>(y), t, p > 0});
    metavision.push_back({static_cast<std::uint16_t>(x), static_cast<std::uint16_t>(y),
                          static_cast<std::int16_t>(p), t});
  }
  expect_oracles_grid(from_records(tonic), input, {300, 7});
  expect_oracles_grid(from_records(metavision), input, {300, 7});
  expect_oracles_grid(copy_to(ctx(), from_records(tonic), memory_kind::shared), input, {300, 7});
}

// Vectors read only the low bytes of a field, and must notice when the others matter.
TEST_P(event_layouts, one_record_with_high_bits_among_ordinary_ones) {
  using enum dtype;
  constexpr std::array members{&event::t, &event::x, &event::y, &event::p};
  random_source random(4);
  for (const dtype type : {int8, uint8, int16, uint16, int32, uint32, int64, uint64}) {
    const std::uint32_t size = size_of(type);
    for (std::size_t field = 1; field < 4; ++field) {
      for (const std::uint32_t bit : {8 * size - 1, 4 * size, 4 * size - 1, 2 * size}) {
        SCOPED_TRACE(testing::Message() << to_string(type) << " field " << field << " bit " << bit);
        stream input = random_stream(random, {{100, 3}, 40});
        for (event& e : input) e.p = e.p > 0 ? 1 : 0;
        input[random.between(0, 31)].*members[field] |= std::int64_t{1} << bit;

        const std::uint32_t stride = 8 + 3 * size;
        std::vector<std::byte> records(input.size() * stride);
        std::array<column, 4> columns{column{records.data(), int64, stride}};
        for (std::size_t k = 1; k < 4; ++k)
          columns[k] = {&records[8 + (k - 1) * size], type, stride};
        for (std::size_t k = 0; k < 4; ++k) store(input, members[k], columns[k]);
        expect_oracles_grid({columns[0], columns[1], columns[2], columns[3], input.size()}, input,
                            {200, 3});
      }
    }
  }
}

TEST_P(event_layouts, a_negative_int16_is_outside_even_the_widest_sensor) {
  const std::vector<std::int16_t> x{-2, 32767};
  const std::vector<std::int64_t> zeros(2);
  frames(ctx(), from_columns(zeros, x, zeros, zeros), {.sensor = {65535, 1}, .bins = 1});
  EXPECT_EQ(ctx().last_report().events.outside_sensor, 1);
}

TEST_P(event_layouts, any_number_of_pushes_gives_the_result_of_one) {
  random_source random(1);
  const stream input = random_stream(random, {{20, 9}, 4000, 0, 2, true});
  for (const representation& what : std::vector<representation>{
           frame_options{.sensor = {20, 9}, .window_us = 2500, .overlap = 1500},
           voxel_options{.sensor = {20, 9}, .bins = 5},
           surface_options{.sensor = {20, 9}, .window_us = 1000, .tau_us = 500}}) {
    const values whole = values_of(compute(ctx(), input, what));
    events::stream windows = open_stream(ctx(), what);
    windows.preview(input);
    windows.end_preview();
    values pushed;
    const auto keep = [&](const window& made) {
      std::ranges::copy(values_of(made.values), std::back_inserter(pushed));
    };
    for (std::size_t done = 0; done < input.size();) {
      const std::size_t size = std::min<std::size_t>(random.between(0, 700), input.size() - done);
      windows.push(stream(&input[done], &input[done] + size), keep);
      done += size;
    }
    windows.flush(keep);
    EXPECT_GT(std::ranges::max(whole), 0);
    EXPECT_EQ(pushed, whole);
    EXPECT_EQ(windows.report().events, ctx().last_report().events);
  }
}

}  // namespace
}  // namespace densefold::test
