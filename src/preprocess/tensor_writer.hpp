#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "densefold/io/write.hpp"
#include "io/hdf5/output.hpp"
#include "preprocess/job.hpp"

namespace densefold::preprocess {

/// One pass from a recording to a file of tensors, in which reading, computing and compressing
/// each have threads of their own.
class tensor_writer {
 public:
  using progress_callback = std::function<void(const io::progress&)>;

  /// `file` is at its start.
  tensor_writer(const context& ctx, const events::representation& what, io::reader& file,
                unsigned threads, progress_callback on_progress);

  /// Finds the shape and the size of the output, and writes nothing. It may have to read the file.
  void measure(outcome& done);
  /// Writes it, and adds its figures and warnings to `done`.
  void write(const std::filesystem::path& path, container format, outcome& done);

  /// Each window's start and end in turn, as in `report::windows`.
  const std::vector<std::int64_t>& edges() const { return edges_; }
  /// When each window ends. For one by count, that is its last event's time, unless it was given.
  const std::vector<std::int64_t>& ends_us() const { return ends_us_; }

 private:
  void preview();
  void take(const events::window& next);
  std::int64_t end_of(const events::window& next) const;
  void check_count(std::uint64_t num_windows) const;
  void describe(std::uint64_t num_windows, outcome& done) const;
  void check_coverage(outcome& done) const;

  io::reader& file_;
  unsigned threads_;
  progress_callback on_progress_;
  std::uint64_t max_windows_;
  events::stream stream_;
  bool is_dense_;  ///< The other tensors are mostly zeros.
  events::sensor_size sensor_;
  events::windowing windows_;
  bool is_by_count_ = false;
  bool includes_end_ = false;

  std::optional<detail::hdf5_output> hdf5_;
  std::optional<io::npy_writer> npy_;
  std::vector<std::int64_t> edges_;
  std::vector<std::int64_t> ends_us_;
  std::uint64_t num_empty_ = 0;

  io::progress read_;
  std::span<const std::int64_t> block_times_;  ///< Of the events after `read_.num_events`.
  std::int64_t time_before_block_us_ = 0;
};

}  // namespace densefold::preprocess
