#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "io/read/input_file.hpp"

// One way to call LZ4, Zstandard, zlib and bzip2. A frame is one unit of their formats, with its
// own header and end.
namespace densefold::detail {

enum class codec : std::uint8_t { lz4, zstd, gzip, zlib, bzip2 };

/// Decompresses one frame after another. It ignores the size that a frame claims.
class frame_decompressor {
 public:
  struct result {
    std::string_view bytes;  ///< If the frame is cut short, the output of its whole blocks.
    bool is_whole = false;
    std::string damage;  ///< Empty if none was seen.
  };

  static std::unique_ptr<frame_decompressor> of(codec kind);

  frame_decompressor() = default;
  frame_decompressor(const frame_decompressor&) = delete;
  frame_decompressor& operator=(const frame_decompressor&) = delete;
  virtual ~frame_decompressor() = default;

  /// A whole frame at once. The bytes are put at the start of `output`, which grows as they come.
  /// More than `limit_bytes` count as damage.
  result decompress(std::string_view frame, std::size_t limit_bytes, std::string& output);

  /// Makes ready for the start of a frame.
  virtual void reset() = 0;
  /// Decompresses as much of `input` as fits into `room`, and takes that off the front of `input`.
  virtual result advance(std::string_view& input, std::span<char> room) = 0;
};

/// What the frames from the position of `stored` on decompress to, as from a pipe. If `stored` ends
/// inside a frame, the result ends there too, and `is_cut`. `stored` must outlive it.
std::unique_ptr<input_file> decompressed(input_file& stored, codec kind);
/// The same, but it owns `stored`.
std::unique_ptr<input_file> decompressed(std::unique_ptr<input_file> stored, codec kind);

}  // namespace densefold::detail
