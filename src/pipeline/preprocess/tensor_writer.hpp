#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "densefold/io/write.hpp"
#include "io/write/hdf5_output.hpp"
#include "pipeline/preprocess/plan.hpp"
#include "pipeline/preprocess/task_run.hpp"

namespace densefold::preprocess {

/// One pass from a recording to a file of tensors, in which reading, computing and compressing
/// each have threads of their own.
class tensor_writer {
 public:
  /// `file` is at its start.
  tensor_writer(const context& ctx, const plan& wanted, io::reader& file, unsigned threads,
                std::uint64_t max_bytes, progress_callback on_progress);

  /// Writes it, and adds its figures and warnings to `done`.
  void write(const std::filesystem::path& path, container format, outcome& done);
  /// Does all of that but the writing.
  void rehearse(outcome& done);

  /// Each window's start and end in turn, as in `report::windows`.
  const std::vector<std::int64_t>& edges() const { return edges_; }
  /// When each window ends. For one by count, that is its last event's time, unless it was given.
  const std::vector<std::int64_t>& ends_us() const { return ends_us_; }

 private:
  void look_ahead();
  bool may_pass_the_limit();
  void pass(outcome& done);
  void take(const events::window& next);
  std::int64_t end_of(const events::window& next) const;
  void check_count(std::uint64_t num_windows) const;
  std::uint64_t window_bytes() const;
  void check_coverage(outcome& done) const;

  io::reader& file_;
  unsigned threads_;
  progress_callback on_progress_;
  std::uint64_t max_windows_;
  std::uint64_t max_bytes_;
  std::optional<interval> labelled_;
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
