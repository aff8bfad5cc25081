#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct LZ4F_dctx_s;
struct ZSTD_DCtx_s;

namespace densefold::detail {

/// Decompresses one LZ4 or Zstandard frame after another. It allocates as the output grows, and
/// ignores the size that a frame claims.
class frame_decompressor {
 public:
  enum class codec : std::uint8_t { lz4, zstd };

  struct result {
    std::string_view bytes;  ///< If the frame is cut short, the output of its whole blocks.
    bool is_whole = false;
    std::string damage;  ///< Empty if none was seen.
  };

  explicit frame_decompressor(codec kind);

  /// The bytes are put at the start of `output`, which grows if it must. More than `limit_bytes`
  /// count as damage.
  result decompress(std::string_view frame, std::size_t limit_bytes, std::string& output);

 private:
  struct freer {
    void operator()(LZ4F_dctx_s* context) const;
    void operator()(ZSTD_DCtx_s* context) const;
  };

  /// Decompresses as much of `rest` as fits into `output` after `size` bytes, and advances both.
  result advance(std::string_view& rest, std::string& output, std::size_t& size);

  std::unique_ptr<LZ4F_dctx_s, freer> lz4_;
  std::unique_ptr<ZSTD_DCtx_s, freer> zstd_;
};

}  // namespace densefold::detail
