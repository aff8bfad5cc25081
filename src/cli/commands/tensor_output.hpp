#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "densefold/io/window_reader.hpp"
#include "pipeline/tensor_picture.hpp"

namespace densefold::cli {

/// The files that a tensor command writes.
class tensor_output final : public io::window_sink {
 public:
  /// `like` has the windows' shape and type. In a batch, each recording is padded with zeros to
  /// `batch_windows`. With an empty `path`, the tensor is not written.
  tensor_output(const std::filesystem::path& path, const io::window_reader& like,
                std::optional<std::uint64_t> num_recordings = {}, std::uint64_t batch_windows = 0);

  /// Also draws the tensor, which is `what`, in a PNG file.
  void draw(std::filesystem::path path, const events::representation& what);
  void keep_edges() { keeps_edges_ = true; }

  bool needs_count() const override;
  void expect(std::uint64_t num_windows) override;
  void append(const events::window& next) override;
  /// Returns the edges of the recording's windows, after `keep_edges`.
  std::vector<interval> end_recording();
  void commit();

 private:
  std::optional<extents> padded_;    ///< In a batch, the padded shape of one recording.
  std::vector<std::byte> gathered_;  ///< In a batch, the current recording's windows so far.
  dtype type_;
  std::uint64_t window_cells_;
  std::unique_ptr<io::tensor_writer> file_;
  std::filesystem::path picture_path_;
  detail::picture_layout layout_;
  std::optional<detail::tensor_picture> picture_;  ///< Made once the windows are counted.
  bool keeps_edges_ = false;
  std::vector<interval> edges_;
};

/// A warning, with its count, for each way in which events were dropped, repaired or left out.
void warn_of_losses(const io::window_reader& done, events::sensor_size sensor,
                    const std::string& prefix);

/// As in "int16 (5, 2, 720, 1280) from 1000 events on cpu".
std::string summary_of(const io::window_reader& done);

/// What --report prints.
std::string report_of(const io::window_reader& done, const std::vector<interval>& edges);

}  // namespace densefold::cli
