#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct LZ4F_dctx_s;
struct ZSTD_DCtx_s;

namespace densefold::detail {

/// Decompresses one LZ4 or Zstandard frame after another. Memory is taken as the bytes come out,
/// whatever size a frame claims.
class frame_decompressor {
 public:
  enum class codec : std::uint8_t { lz4, zstd };

  struct outcome {
    std::string_view bytes;  ///< Of a frame that is cut short, what its whole blocks hold.
    bool is_whole = false;
    std::string damage;  ///< Empty if none was seen.
  };

  explicit frame_decompressor(codec kind);

  /// The bytes are put at the start of `room`, which grows if it must. More than `limit_bytes`
  /// count as damage.
  outcome decompress(std::string_view frame, std::size_t limit_bytes, std::string& room);

 private:
  struct freer {
    void operator()(LZ4F_dctx_s* context) const;
    void operator()(ZSTD_DCtx_s* context) const;
  };

  /// Moves `rest` and `size` on as far as it can.
  outcome advance(std::string_view& rest, std::string& room, std::size_t& size);

  std::unique_ptr<LZ4F_dctx_s, freer> lz4_;
  std::unique_ptr<ZSTD_DCtx_s, freer> zstd_;
};

}  // namespace densefold::detail
