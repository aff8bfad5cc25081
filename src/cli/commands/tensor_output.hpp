#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/commands/tensor_picture.hpp"
#include "densefold/io/window_reader.hpp"

namespace densefold::cli {

/// The files that a tensor command writes.
class tensor_output final : public io::window_sink {
 public:
  /// `like` has the windows' shape and type. In a batch, each recording is padded with zeros to
  /// `batch_windows`.
  tensor_output(const std::filesystem::path& path, const io::window_reader& like,
                std::optional<std::uint64_t> num_recordings = {}, std::uint64_t batch_windows = 0);

  void draw(tensor_picture picture) { picture_ = std::move(picture); }
  void keep_edges() { keeps_edges_ = true; }

  bool needs_count() const override { return !padded_ && (picture_ || file_.needs_count()); }
  void expect(std::uint64_t num_windows) override;
  void append(const events::window& next) override;
  /// Returns the edges of the recording's windows, after `keep_edges`.
  std::vector<interval> end_recording();
  void commit();

 private:
  std::optional<extents> padded_;    ///< In a batch, the padded shape of one recording.
  std::vector<std::byte> gathered_;  ///< In a batch, the current recording's windows so far.
  dtype type_;
  io::tensor_writer file_;
  std::optional<tensor_picture> picture_;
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
