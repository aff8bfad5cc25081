#include "cpu/fold/model.hpp"

#include <bit>
#include <numeric>
#include <type_traits>

#include "base/bit_words.hpp"

namespace densefold::detail::cpu::fold {
namespace {

group_rule rule_of(const group_rule& rule) { return rule; }

group_rule rule_of(std::int64_t window) {
  return {.window = window <= 0 ? endless_window : std::min<std::uint64_t>(window, endless_window)};
}

template <class Group>
std::span<const group_range> find_group_ranges(std::span<const Group> groups,
                                               std::uint64_t num_ranks, group_range* group_ranges) {
  std::size_t count = 0;
  for (std::uint64_t group = 0; group < groups.size(); ++group) {
    const group_rule rule = rule_of(groups[group]);
    if (group == 0 || rule != rule_of(groups[group - 1])) {
      group_ranges[count++] = {
          .first_group = group, .first_row = group * num_ranks, .window = rule.window};
    }
    group_ranges[count - 1].end_group = group + 1;
    group_ranges[count - 1].num_rows += num_ranks;
  }
  return {group_ranges, count};
}

/// The most chunks that the window of any length overlaps.
std::uint64_t window_chunks(const group_rule& rule) {
  return (rule.window - rule.restarts + rule.blocks_per_chunk - 1) / rule.blocks_per_chunk;
}

strided_fields make_strided_fields(std::uint64_t stride) {
  strided_fields made{.stride = stride,
                      .num_fields = std::max<std::uint64_t>(strided_fields::max_bits / stride, 1)};
  made.first_bits = repeated(1, stride) & low_bits(made.num_fields * stride);
  made.num_steps = stride == 1 ? 0 : std::bit_width(made.num_fields - 1);
  for (std::uint64_t i = 0; i < made.num_steps; ++i) {
    made.step_masks[i] = repeated(low_bits(2 << i), stride << (i + 1));
  }
  return made;
}

byte_pattern make_full_bits(const fold_model& model, host_scratch& scratch, call_costs& costs) {
  // Only chunk-major mixes groups. There, the bits repeat once chunks end with a whole byte.
  const bool mixes_groups = model.layout == bitmap::layout::chunk_major;
  const std::uint64_t stride = model.num_rows;
  const std::uint64_t period = mixes_groups ? stride / std::gcd(stride, 8) : 1;
  const std::uint64_t size = period + byte_pattern::reach;
  std::byte* const bytes = scratch.reserve<std::byte>(size, costs);

  std::fill_n(bytes, period, mixes_groups ? std::byte{0} : std::byte{0xFF});
  for (std::uint64_t at = 0; mixes_groups && at < 8 * period; at += stride) {
    for (const group_range& each : model.group_ranges) {
      fill_bits(bytes, at + each.first_row, at + each.first_row + each.num_rows, each.is_full());
    }
  }
  for (std::uint64_t done = period; done < size; done *= 2) {
    std::copy_n(bytes, std::min(done, size - done), bytes + done);
  }
  return {bytes, period, byte_pattern::block % period};
}

std::span<const std::byte> make_tail(const fold_model& model, host_scratch& scratch,
                                     call_costs& costs) {
  constexpr std::uint64_t max_tail_bits = 8 * 1024;
  const std::uint64_t stride = model.num_rows;
  const std::uint64_t length = model.longest_window;
  if (model.layout != bitmap::layout::chunk_major || stride % 8 != 0 ||
      length > max_tail_bits / stride) {
    return {};
  }
  const std::uint64_t size = length * stride / 8;
  std::byte* const bytes = scratch.reserve<std::byte>(size + byte_pattern::reach, costs);
  std::fill_n(bytes, size + byte_pattern::reach, std::byte{0});
  for (const group_range& each : model.group_ranges) {
    for (std::uint64_t chunk = length - std::min(length, each.window); chunk < length; ++chunk) {
      const std::uint64_t at = chunk * stride + each.first_row;
      fill_bits(bytes, at, at + each.num_rows, true);
    }
  }
  return {bytes, size};
}

}  // namespace

template <class Group>
void model_cache<Group>::prepare(bitmap::layout layout, std::uint64_t num_ranks,
                                 std::span<const Group> groups, call_costs& costs) {
  groups_ = {};  // If an allocation fails, the cache must match nothing.
  const std::uint64_t scratch_before = costs.scratch_bytes;
  const std::span kept(group_scratch_.reserve<Group>(groups.size(), costs), groups.size());
  std::ranges::copy(groups, kept.begin());

  model_ = {.layout = layout,
            .num_ranks = num_ranks,
            .num_rows = groups.size() * num_ranks,
            .group_ranges = find_group_ranges(
                groups, num_ranks, range_scratch_.reserve<group_range>(groups.size(), costs))};
  for (const group_range& each : model_.group_ranges) {
    model_.has_full_attention |= each.is_full();
    if (each.is_full()) continue;
    model_.longest_window =
        std::max(model_.longest_window, window_chunks(rule_of(groups[each.first_group])));
  }
  model_.chunks =
      make_strided_fields(layout == bitmap::layout::chunk_major ? model_.num_rows : num_ranks);
  model_.full_bits = make_full_bits(model_, pattern_scratch_, costs);
  if constexpr (std::is_same_v<Group, group_rule>) {
    model_.rules = kept;
  } else {
    model_.tail = make_tail(model_, tail_scratch_, costs);
  }

  groups_ = kept;
  scratch_bytes_ = costs.scratch_bytes - scratch_before;
}

template class model_cache<std::int64_t>;
template class model_cache<group_rule>;

}  // namespace densefold::detail::cpu::fold
