#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "densefold/error.hpp"
#include "densefold/io/reader.hpp"
#include "io/read/hdf5/column.hpp"

namespace densefold::detail {

/// Where a file keeps its events, and what it says about them.
struct hdf5_layout {
  hdf5_layout(const hdf5_node& root, const io::open_options& options);

  /// Looks for `path` in the events' group, and then in each group above it.
  std::optional<hdf5_node> find_nearby(std::string_view path) const;

  /// In the order of `event_field`, and all of one length.
  std::vector<hdf5_column> columns;
  time_scale scale;
  polarity_code polarities{};
  std::int64_t offset_us = 0;  ///< Is added to every time.
  std::optional<events::sensor_size> sensor;
  /// Times, channels and edges, or nothing.
  std::vector<hdf5_column> triggers;
  std::vector<message> warnings;
  /// The group of the events, and those above it.
  std::vector<hdf5_node> groups;
};

/// The datasets of a group that have those names, or the fields of a dataset. Empty if one is
/// missing, or their lengths differ.
std::vector<hdf5_column> columns_named(const hdf5_node& table,
                                       std::initializer_list<std::string_view> names);

/// A dataset of N, N x 1 or 1 x N numbers.
hdf5_column as_column(const hdf5_node& node);

}  // namespace densefold::detail
