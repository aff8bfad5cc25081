#include "dispatch/host_finish.hpp"

#include <algorithm>
#include <array>

#include "base/types.hpp"

namespace densefold::detail {
namespace {

constexpr std::uint64_t tiles_in(std::uint64_t size) {
  return (size + moments::tile_size - 1) / moments::tile_size;
}

template <class Real>
moments moments_of_tile(const Real* values, std::size_t size) {
  // An array for each sum, so that the lanes are vectors.
  std::array<std::array<double, moments::lanes>, 3> lanes{};
  for (std::size_t row = 0; row < size; row += moments::lanes) {
    const std::size_t used = std::min<std::size_t>(moments::lanes, size - row);
    for (std::size_t i = 0; i < used; ++i) {
      const moments own = moments::of(values[row + i]);
      lanes[0][i] += own.count;
      lanes[1][i] += own.sum;
      lanes[2][i] += own.squares;
    }
  }
  moments total{};
  for (unsigned i = 0; i < moments::lanes; ++i) total += {lanes[0][i], lanes[1][i], lanes[2][i]};
  return total;
}

}  // namespace

/// Calls `task(plane, first, size)` for all of the output.
template <class Task>
void host_finish::for_each_tile(const Task& task) const {
  constexpr std::uint64_t values_per_thread = 1 << 18;
  const std::uint64_t per_plane = tiles_in(op_.plane_size);
  const auto run = [&](std::uint64_t tile) {
    const std::uint64_t first = tile % per_plane * moments::tile_size;
    task(tile / per_plane, first,
         std::min<std::size_t>(moments::tile_size, op_.plane_size - first));
  };
  const std::uint64_t useful = op_.planes * op_.plane_size * op_.bits / values_per_thread;
  threads_.run(useful, op_.planes * per_plane, run);
}

void host_finish::run(const finish_operation& op, buffers arguments, const input& in, outcome&) {
  op_ = op;
  output_ = arguments[finish_operation::output];
  const buffer& source = in.parts[0];
  switch (op_.finisher) {
    case finisher::stack_polarities: return stack_polarities(source.as<std::uint8_t>().data());
    case finisher::pack_bits: return pack_bits(source);
    case finisher::normalize:
      visit_float_output(op_.output_type, [&]<class Out>(Out) {
        normalize(source.as<normalized_from<Out>>().data(), output_.as<Out>().data());
      });
  }
}

void host_finish::stack_polarities(const std::uint8_t* counts) const {
  for_each_tile([&](std::uint64_t plane, std::uint64_t first, std::size_t size) {
    const std::uint8_t* from = counts + op_.source_of(plane) * op_.plane_size + first;
    std::transform(from, from + size, &output_.as<std::uint8_t>()[plane * op_.plane_size + first],
                   [cutoff = op_.cutoff](std::uint8_t count) { return std::min(count, cutoff); });
  });
}

void host_finish::pack_bits(const buffer& counts) const {
  for_each_tile([&](std::uint64_t plane, std::uint64_t first, std::size_t size) {
    float sums[moments::tile_size];
    std::fill_n(sums, size, 0.0F);
    for (std::uint32_t m = 0; m < op_.bits; ++m) {
      visit_dtype(op_.input_type, [&, worth = op_.bit_value(m)]<class Count>(Count) {
        const Count* from = &counts.as<Count>()[(plane * op_.bits + m) * op_.plane_size + first];
        for (std::size_t i = 0; i < size; ++i) sums[i] += from[i] > 0 ? worth : 0;
      });
    }
    visit_float_output(op_.output_type, [&]<class Out>(Out) {
      std::transform(sums, sums + size, &output_.as<Out>()[plane * op_.plane_size + first],
                     [all = op_.all_bits()](float sum) { return to_output<Out>(sum / all); });
    });
  });
}

template <class Real, class Out>
void host_finish::normalize(const Real* values, Out* out) {
  const std::uint64_t num_tiles = tiles_in(op_.plane_size);
  auto* tiles = scratch_.reserve<moments>(num_tiles, costs_);
  for_each_tile([&](std::uint64_t, std::uint64_t first, std::size_t size) {
    tiles[first / moments::tile_size] = moments_of_tile(values + first, size);
  });
  const normaliser rule = normaliser::from(tiles, num_tiles, op_.is_sample);
  for_each_tile([&](std::uint64_t, std::uint64_t first, std::size_t size) {
    std::transform(values + first, values + first + size, out + first,
                   [rule](Real value) { return to_output<Out>(rule(value)); });
  });
}

}  // namespace densefold::detail
