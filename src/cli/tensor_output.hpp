#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "densefold/io/write.hpp"

namespace densefold::cli {

struct output_limits {
  std::uint64_t max_windows = 0;
  std::uint64_t max_bytes = 0;
};

/// The files that a stream's windows go to.
class tensor_output {
 public:
  tensor_output(const std::filesystem::path& npy, std::optional<std::filesystem::path> png,
                const extents& window_shape, dtype type);

  /// Whether `expect` must be called.
  bool needs_count() const { return png_path_ || npy_.needs_count(); }
  void expect(std::uint64_t num_windows);
  void append(const tensor_view& window);
  void commit();

  std::uint64_t window_bytes() const { return window_bytes_; }
  /// Throws `limit_error`. Unless `is_exact`, there will be at least this many windows.
  void check(std::uint64_t num_windows, bool is_exact, const output_limits& limits) const;

 private:
  extents window_shape_;
  std::uint64_t window_bytes_;
  io::npy_writer npy_;
  std::optional<std::filesystem::path> png_path_;
  std::optional<io::png_writer> png_;
};

}  // namespace densefold::cli
