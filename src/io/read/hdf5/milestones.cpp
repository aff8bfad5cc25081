#include "io/read/hdf5/milestones.hpp"

#include <charconv>

#include "dispatch/operations/accumulate.hpp"

namespace densefold::detail {
namespace {

/// Gathers an index's entries, each of which says that a row is the first to reach a time.
class index_entry_list {
 public:
  explicit index_entry_list(const hdf5_layout& layout)
      : num_rows_(layout.columns[t_field].rows()) {}

  /// Returns false if the index is not in order.
  bool add(std::int64_t row, std::int64_t time_us) {
    constexpr std::uint64_t min_spacing = 8192;
    if (row < std::exchange(last_row_, row) || time_us < std::exchange(last_us_, time_us)) {
      return false;
    }
    const auto first_row = static_cast<std::uint64_t>(row);
    if (!all.empty() && all.back().row == first_row) {
      all.back().reached_us = time_us;
    } else if (first_row < num_rows_ &&
               (all.empty() || first_row >= all.back().row + min_spacing)) {
      all.push_back({first_row, time_us, time_us});
    }
    return true;
  }

  std::vector<index_entry> all;

 private:
  std::uint64_t num_rows_;
  std::int64_t last_row_ = 0;
  std::int64_t last_us_ = INT64_MIN;
};

/// Entry m is the first row whose time is m milliseconds or more.
std::vector<index_entry> from_milliseconds(const hdf5_layout& layout, hdf5_column index) {
  index_entry_list list(layout);
  integer_lookup rows(std::move(index));
  for (std::uint64_t ms = 0; ms < rows.rows(); ++ms) {
    if (!list.add(rows[ms], static_cast<std::int64_t>(1000 * ms))) return {};
  }
  return std::move(list.all);
}

/// An entry has the first row in a period of 2 ms, and its time plus `offset`. The first is -1.
std::vector<index_entry> from_prophesee(const hdf5_layout& layout,
                                        const std::vector<hdf5_column>& index,
                                        std::string_view offset) {
  std::int64_t offset_us = 0;
  std::from_chars(offset.data(), offset.data() + offset.size(), offset_us);
  if (offset_us < -time_scale::limit_us || offset_us > time_scale::limit_us) return {};
  index_entry_list list(layout);
  integer_lookup rows(index[0]), times(index[1]);
  for (std::uint64_t i = 0; i < rows.rows(); ++i) {
    if (times[i] >= 0 && !list.add(rows[i], times[i] - offset_us)) return {};
  }
  return std::move(list.all);
}

/// Spot-checks an index against the times. Those of converted data sets may count from the first
/// event, or be off by one. The last entry's `reached_us` is never used, so it is not checked.
bool fit_the_times(const std::vector<index_entry>& all, const hdf5_column& column) {
  constexpr std::size_t probes = 5;
  if (all.size() < 2) return false;
  integer_lookup times(column);
  for (std::size_t i = 0; i < probes; ++i) {
    const index_entry& probe = all[i * (all.size() - 2) / (probes - 1)];
    if (probe.row > 0 && times[probe.row - 1] > probe.latest_before_us) return false;
    if (times[probe.row] < probe.reached_us) return false;
  }
  const index_entry& last = all.back();
  return times[last.row - 1] <= last.latest_before_us;
}

}  // namespace

stored_index read_stored_index(const hdf5_layout& layout) try {
  const hdf5_column& times = layout.columns[t_field];
  if (layout.scale.unit != io::time_unit::us || times.dataset().node.file().is_cut()) return {};
  stored_index found{.all = {}, .max_backstep_us = usual_backstep_us};
  std::optional<hdf5_node> index = layout.find_nearby("ms_to_idx");
  if (!index) index = layout.find_nearby("ms_map_idx");
  if (index) {
    if (const auto stated = index->integers("max_backstep_us"); stated && stated->size() == 1) {
      found.max_backstep_us = stated->front();
    }
    if (found.max_backstep_us < 0 || found.max_backstep_us > usual_backstep_us) return {};
    found.all = from_milliseconds(layout, as_column(*index));
  } else if (const std::optional<hdf5_node> table = layout.groups[0].find("indexes")) {
    const std::vector<hdf5_column> columns = columns_named(*table, {"id", "ts"});
    if (!columns.empty()) found.all = from_prophesee(layout, columns, table->text("offset"));
  }
  if (!fit_the_times(found.all, times)) return {};
  for (index_entry& each : found.all) {
    each.latest_before_us += layout.offset_us;
    each.reached_us += layout.offset_us;
  }
  return found;
} catch (const data_error&) {
  return {};  // The caller reads the times instead.
} catch (const limit_error&) {
  return {};
}

}  // namespace densefold::detail
