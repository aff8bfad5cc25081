#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "densefold/io/reader.hpp"
#include "io/read/numpy/npy_array.hpp"
#include "io/read/tables/table_source.hpp"
#include "io/threads.hpp"

// Formats that keep t, x, y and p apart, so that each has to be read through a file of its own.
namespace densefold::detail {

/// One number for each event, read from first to last.
class column_file {
 public:
  /// `file` stands at the first of `size` values, which are `stride` bytes apart. Of `field`, the
  /// type must be set, and the offset is not used.
  column_file(std::unique_ptr<input_file> file, stored_field field, std::uint64_t size,
              std::size_t stride);
  /// A .npy file of N, N x 1 or 1 x N numbers. Nothing if it holds anything else.
  static std::optional<column_file> from_npy(std::unique_ptr<input_file> file, std::string name);

  const input_file& file() const { return *file_; }
  const stored_field& field() const { return field_; }
  std::uint64_t size() const { return size_; }

  /// Reads the next `count` values, or those before the end, and returns their number.
  std::size_t fetch(std::size_t count);
  /// The values that `fetch` reads. They are valid until the next call.
  stored_values peek(std::size_t count);
  column_sample first_values() { return sample_of(peek(sample_size)); }
  void consume(std::size_t count);
  /// Not for a pipe.
  void go_to(std::uint64_t row);
  /// Reads to the end, where a checksum may be compared. Returns how many bytes were left.
  std::uint64_t finish() { return file_->skip(UINT64_MAX); }

 private:
  std::unique_ptr<input_file> file_;
  stored_field field_;
  std::uint64_t size_;
  std::size_t stride_;
  std::uint64_t first_offset_ = file_->position_bytes();
  std::uint64_t row_ = 0;
  std::vector<char> scratch_;
};

/// Reads four columns side by side. A bookmark's position is a row.
class column_source : public table_source {
 public:
  /// `columns` are in the order of `event_field`. `file` is the whole recording, whose position
  /// only shows the progress.
  column_source(input_file& file, std::string_view format, std::vector<column_file> columns,
                const io::open_options& options);

  bool is_one_piece() const override { return !columns_[t_field].file().size_bytes(); }
  std::optional<bookmark> mark() const override;
  void resume(const bookmark& place) override;

 protected:
  /// Is called after the last whole event. `short_column` is the one that ended early, if one did.
  /// By default that is a warning.
  virtual void check_end(const column_file* short_column);

  std::vector<column_file> columns_;

 private:
  std::size_t decode(event_block out) final;
  std::uint64_t num_rows() const { return columns_[t_field].size(); }

  std::uint64_t row_ = 0;
  unsigned threads_;
  std::optional<worker_team> workers_;
};

}  // namespace densefold::detail
