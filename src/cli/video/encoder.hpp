#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "io/write/picture.hpp"

namespace densefold::cli {

/// Writes a video, a frame at a time. The file appears whole at `commit`, or not at all.
class video_encoder {
 public:
  video_encoder() = default;
  video_encoder(const video_encoder&) = delete;
  video_encoder& operator=(const video_encoder&) = delete;
  virtual ~video_encoder() = default;

  /// All frames have one size, of at most 65535 pixels a side.
  virtual void append(const detail::picture& frame) = 0;
  /// There must have been a frame.
  virtual void commit() = 0;
};

/// Players slow down a GIF whose frames last under two hundredths of a second.
inline constexpr int max_gif_fps = 50;

/// A GIF that loops. Each pixel gets the nearest colour of `palette`, which has at most 256.
std::unique_ptr<video_encoder> open_gif(const std::filesystem::path& path, int fps,
                                        std::vector<detail::picture::rgb> palette);

/// Starts the ffmpeg that is on PATH, and throws `io_error` if there is none.
std::unique_ptr<video_encoder> open_mp4(const std::filesystem::path& path, int fps);

}  // namespace densefold::cli
