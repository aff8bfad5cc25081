#include "io/read/frame_decompressor.hpp"

#include <lz4frame.h>
#include <zstd.h>

#include <algorithm>
#include <new>

#include "base/errors.hpp"
#include "base/wording.hpp"

namespace densefold::detail {

void frame_decompressor::freer::operator()(LZ4F_dctx* context) const {
  LZ4F_freeDecompressionContext(context);
}

void frame_decompressor::freer::operator()(ZSTD_DCtx* context) const { ZSTD_freeDCtx(context); }

frame_decompressor::frame_decompressor(codec kind) {
  if (kind == codec::lz4) {
    LZ4F_dctx* context = nullptr;
    LZ4F_createDecompressionContext(&context, LZ4F_VERSION);
    lz4_.reset(context);
  } else {
    zstd_.reset(ZSTD_createDCtx());
  }
  if (!lz4_ && !zstd_) throw std::bad_alloc();
  constexpr int max_window_bits = 25;
  if (zstd_) ZSTD_DCtx_setParameter(zstd_.get(), ZSTD_d_windowLogMax, max_window_bits);
}

frame_decompressor::result frame_decompressor::decompress(std::string_view frame,
                                                          std::size_t limit_bytes,
                                                          std::string& output) {
  if (lz4_) LZ4F_resetDecompressionContext(lz4_.get());
  if (zstd_) ZSTD_DCtx_reset(zstd_.get(), ZSTD_reset_session_only);
  // Both libraries write straight to the output only if it has room to spare, and else copy.
  constexpr std::size_t spare_bytes = std::size_t{64} << 10;
  const std::size_t likely_bytes = std::min(4 * frame.size(), limit_bytes) + spare_bytes;
  if (output.size() < likely_bytes) output.resize(likely_bytes);

  std::size_t size = 0;
  for (;;) {
    result now = advance(frame, output, size);
    now.bytes = {output.data(), size};
    if (size > limit_bytes) {
      now.damage = concat("it decompresses to more than its limit of ", limit_bytes, " bytes");
    } else if (now.is_whole && !frame.empty()) {
      now.damage = concat("it has ", counted(frame.size(), "byte"), " after its frame");
    }
    if (now.is_whole || !now.damage.empty() || size < output.size()) return now;
    output.resize(std::min(2 * size, limit_bytes + 1));
  }
}

frame_decompressor::result frame_decompressor::advance(std::string_view& rest, std::string& output,
                                                       std::size_t& size) {
  result now;
  std::size_t taken = rest.size();
  std::size_t made = output.size() - size;
  if (lz4_) {
    const std::size_t status =
        LZ4F_decompress(lz4_.get(), output.data() + size, &made, rest.data(), &taken, nullptr);
    now.is_whole = status == 0;
    if (LZ4F_isError(status) != 0) now.damage = concat("LZ4 says ", LZ4F_getErrorName(status));
  } else {
    ZSTD_inBuffer in{rest.data(), taken, 0};
    ZSTD_outBuffer out{output.data() + size, made, 0};
    const std::size_t status = ZSTD_decompressStream(zstd_.get(), &out, &in);
    taken = in.pos;
    made = out.pos;
    now.is_whole = status == 0;
    if (ZSTD_isError(status) != 0)
      now.damage = concat("Zstandard says ", ZSTD_getErrorName(status));
  }
  rest.remove_prefix(taken);
  size += made;
  return now;
}

}  // namespace densefold::detail
