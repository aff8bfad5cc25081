#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "cli/tensor_picture.hpp"
#include "densefold/io/write.hpp"

namespace densefold::cli {

struct output_limits {
  std::uint64_t max_windows = 0;
  std::uint64_t max_bytes = 0;
};

struct batch_size {
  std::uint64_t num_recordings = 0;
  std::uint64_t most_windows = 0;

  extents shape_with(const extents& window_shape) const;
};

/// The files that a stream's windows go to.
class tensor_output {
 public:
  tensor_output(const std::filesystem::path& npy, const extents& window_shape, dtype type);
  /// For several recordings, each padded with zeros to the longest.
  tensor_output(const std::filesystem::path& npy, const extents& window_shape, dtype type,
                const batch_size& batch, const output_limits& limits);

  void draw(tensor_picture picture) { picture_ = std::move(picture); }

  /// Whether `expect` must be called.
  bool needs_count() const { return !padded_ && (picture_ || npy_.needs_count()); }
  /// Also checks.
  void expect(std::uint64_t num_windows, const output_limits& limits);
  void append(const tensor_view& window);
  void end_recording();
  void commit();

  std::uint64_t window_bytes() const { return window_bytes_; }
  /// Throws `limit_error`. Unless `is_exact`, there will be at least this many windows.
  void check(std::uint64_t num_windows, bool is_exact, const output_limits& limits) const;

 private:
  std::uint64_t window_bytes_;
  io::npy_writer npy_;
  std::optional<tensor_picture> picture_;
  std::optional<tensor_view> padded_;  ///< In a batch: one recording's shape and type,
  std::vector<std::byte> gathered_;    ///< and its windows so far.
};

}  // namespace densefold::cli
