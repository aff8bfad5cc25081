#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/read/hdf5/filters.hpp"
#include "io/read/hdf5/objects.hpp"
#include "io/read/tables/stored_values.hpp"

namespace densefold::detail {

/// One thread's buffers for loading a chunk.
struct chunk_scratch {
  block_cache index_blocks;
  scratch_bytes stored;
  std::array<scratch_bytes, 2> unfiltered;
  std::unique_ptr<ecf_events> ecf;
  std::vector<char> little_endian;
};

/// A decompressed chunk. It is valid until its scratch is used again.
struct loaded_chunk {
  std::uint64_t first_row = 0;
  /// Fewer than there should be if the file was cut short.
  std::size_t rows = 0;
  const char* elements = nullptr;  ///< Null if the events are in the scratch's `ecf`.
  std::uint64_t file_offset = 0;
};

/// One number for each row: a 1-D dataset, a field of its records, or a row or column of a matrix.
/// A dataset that is not chunked is also loaded in pieces. Threads may load at the same time.
class hdf5_column {
 public:
  static constexpr std::uint64_t max_chunk_rows = std::uint64_t{1} << 25;

  /// In a matrix, rows are counted along `row_axis`, and this is number `line` along the other.
  /// Throws `data_error` or `limit_error` if it cannot be read.
  explicit hdf5_column(std::shared_ptr<const hdf5_dataset> dataset, std::size_t field = 0,
                       unsigned row_axis = 0, std::uint64_t line = 0);

  const hdf5_dataset& dataset() const { return *dataset_; }
  /// The name of the field, or else of the dataset.
  std::string_view name() const;
  dtype type() const { return type_; }
  std::uint64_t rows() const { return shape_[row_axis_]; }
  std::uint64_t rows_per_chunk() const { return chunk_shape_[row_axis_]; }
  bool shares_chunks_with(const hdf5_column& other) const;

  /// The rows that the file holds, if they are contiguous, uncompressed and little-endian. Of the
  /// result's format, only `record_bytes` is set.
  std::optional<stored_records> records() const;
  /// Where this column lies within one of those records.
  record_format::field record_field() const;

  /// The chunk with that row. `wants_only_times` may spare the work for other fields.
  loaded_chunk load(std::uint64_t row, chunk_scratch& scratch, bool wants_only_times = false) const;
  /// This column's values in a chunk that was loaded by it, or by a column that shares its chunks.
  stored_values values_in(const loaded_chunk& chunk, chunk_scratch& scratch) const;
  [[noreturn]] void fail_at(const loaded_chunk& chunk, const bad_value& bad) const;

 private:
  using coordinates = std::array<std::uint64_t, 2>;

  const stored_field& field() const { return dataset_->type.fields[field_]; }
  const hdf5_file& file() const { return dataset_->node.file(); }
  std::size_t chunk_bytes() const;
  coordinates corner_of(const loaded_chunk& chunk) const;
  void choose_chunk_shape();
  void load_plain(stored_chunk location, loaded_chunk& chunk, chunk_scratch& scratch) const;
  void load_chunked(const chunk_index& chunks, loaded_chunk& chunk, chunk_scratch& scratch,
                    bool wants_only_times) const;

  std::shared_ptr<const hdf5_dataset> dataset_;
  std::size_t field_;
  unsigned row_axis_;
  std::uint64_t line_;
  dtype type_;
  /// One dimension counts as N x 1, and a single value as 1 x 1.
  coordinates shape_{1, 1};
  coordinates chunk_shape_{1, 1};
};

/// Looks up whole numbers in a column, and caches the chunk that it used last.
class integer_lookup {
 public:
  explicit integer_lookup(hdf5_column column) : column_(std::move(column)) {}

  std::uint64_t rows() const { return column_.rows(); }
  /// Throws `truncation_error` if the file ends before the row.
  std::int64_t operator[](std::uint64_t row) {
    if (row - chunk_.first_row >= values_.size()) {
      if (const std::optional<bad_value> bad = load(row)) column_.fail_at(chunk_, *bad);
    }
    return values_[row - chunk_.first_row];
  }

  /// Whether the chunk with that row holds only whole numbers. If not, `operator[]` would throw.
  bool has_integer_at(std::uint64_t row) {
    return row - chunk_.first_row < values_.size() || !load(row);
  }

 private:
  /// Returns the first value that is no whole number, if there is one.
  std::optional<bad_value> load(std::uint64_t row);

  hdf5_column column_;
  chunk_scratch scratch_;
  loaded_chunk chunk_;
  std::vector<std::int64_t> values_;
};

}  // namespace densefold::detail
