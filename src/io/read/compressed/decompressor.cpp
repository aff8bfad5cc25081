#include "io/read/compressed/decompressor.hpp"

#define ZLIB_CONST
#include <bzlib.h>
#include <lz4frame.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <new>

#include "io/read/diagnostics.hpp"

namespace densefold::detail {
namespace {

class lz4_decompressor final : public frame_decompressor {
 public:
  lz4_decompressor() {
    LZ4F_createDecompressionContext(&context_, LZ4F_VERSION);
    if (context_ == nullptr) throw std::bad_alloc();
  }
  ~lz4_decompressor() override { LZ4F_freeDecompressionContext(context_); }

  void reset() override { LZ4F_resetDecompressionContext(context_); }

  result advance(std::string_view& input, std::span<char> room) override {
    std::size_t taken = input.size(), made = room.size();
    const std::size_t status =
        LZ4F_decompress(context_, room.data(), &made, input.data(), &taken, nullptr);
    input.remove_prefix(taken);
    return {{room.data(), made},
            status == 0,
            LZ4F_isError(status) != 0 ? concat("LZ4 says ", LZ4F_getErrorName(status)) : ""};
  }

 private:
  LZ4F_dctx* context_ = nullptr;
};

class zstd_decompressor final : public frame_decompressor {
 public:
  zstd_decompressor() {
    if (context_ == nullptr) throw std::bad_alloc();
  }
  ~zstd_decompressor() override { ZSTD_freeDCtx(context_); }

  void reset() override { ZSTD_DCtx_reset(context_, ZSTD_reset_session_only); }

  result advance(std::string_view& input, std::span<char> room) override {
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{room.data(), room.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_, &out, &in);
    input.remove_prefix(in.pos);
    return {{room.data(), out.pos},
            status == 0,
            ZSTD_isError(status) != 0 ? concat("Zstandard says ", ZSTD_getErrorName(status)) : ""};
  }

 private:
  ZSTD_DCtx* context_ = ZSTD_createDCtx();
};

class zlib_decompressor final : public frame_decompressor {
 public:
  explicit zlib_decompressor(codec kind) {
    constexpr int gzip_header = 16;
    if (inflateInit2(&stream_, MAX_WBITS + (kind == codec::gzip ? gzip_header : 0)) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  ~zlib_decompressor() override { inflateEnd(&stream_); }

  void reset() override { inflateReset(&stream_); }

  result advance(std::string_view& input, std::span<char> room) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<Bytef*>(room.data());
    stream_.avail_out = room.size();
    const int status = inflate(&stream_, Z_NO_FLUSH);
    input.remove_prefix(input.size() - stream_.avail_in);
    const bool is_sound = status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR;
    return {{room.data(), room.size() - stream_.avail_out},
            status == Z_STREAM_END,
            is_sound ? "" : concat("zlib says ", stream_.msg ? stream_.msg : zError(status))};
  }

 private:
  z_stream stream_{};
};

class bzip2_decompressor final : public frame_decompressor {
 public:
  bzip2_decompressor() { reset(); }
  ~bzip2_decompressor() override { BZ2_bzDecompressEnd(&stream_); }

  void reset() override {
    BZ2_bzDecompressEnd(&stream_);
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }

  result advance(std::string_view& input, std::span<char> room) override {
    stream_.next_in = const_cast<char*>(input.data());  // bzip2 only reads it.
    stream_.avail_in = input.size();
    stream_.next_out = room.data();
    stream_.avail_out = room.size();
    const int status = BZ2_bzDecompress(&stream_);
    input.remove_prefix(input.size() - stream_.avail_in);
    return {{room.data(), room.size() - stream_.avail_out},
            status == BZ_STREAM_END,
            status < 0 ? concat("bzip2 finds it damaged (error ", status, ")") : ""};
  }

 private:
  bz_stream stream_{};
};

/// Supplies an `input_file` with the contents of a sequence of frames.
class frame_supply {
 public:
  frame_supply(input_file& stored, codec kind, std::unique_ptr<input_file> owned)
      : stored_(stored), owned_(std::move(owned)), decompressor_(frame_decompressor::of(kind)) {}

  input_file::supplied operator()(std::span<char> room) {
    room = room.first(std::min<std::size_t>(room.size(), UINT32_MAX));  // zlib counts in 32 bits.
    for (;;) {
      const std::string_view ahead = stored_.peek(1);
      if (ahead.empty() && is_between_frames_) return {};
      if (is_between_frames_) decompressor_->reset();
      std::string_view rest = ahead;
      const auto [bytes, is_whole, damage] = decompressor_->advance(rest, room);
      stored_.consume(ahead.size() - rest.size());
      if (!damage.empty()) {
        fail<data_error>(stored_.name(), " is damaged at or before byte ", stored_.position_bytes(),
                         ": ", damage);
      }
      is_between_frames_ = is_whole;
      if (!bytes.empty()) return {bytes.size()};
      if (ahead.empty()) return {.is_cut = !is_whole};
    }
  }

 private:
  input_file& stored_;
  // These are shared because a supply must be copyable.
  std::shared_ptr<input_file> owned_;
  std::shared_ptr<frame_decompressor> decompressor_;
  bool is_between_frames_ = true;
};

std::unique_ptr<input_file> contents_of(input_file& stored, codec kind,
                                        std::unique_ptr<input_file> owned) {
  return std::make_unique<input_file>(stored.name() + " (decompressed)",
                                      frame_supply(stored, kind, std::move(owned)),
                                      stored.path().stem());
}

}  // namespace

std::unique_ptr<frame_decompressor> frame_decompressor::of(codec kind) {
  if (kind == codec::lz4) return std::make_unique<lz4_decompressor>();
  if (kind == codec::zstd) return std::make_unique<zstd_decompressor>();
  if (kind == codec::bzip2) return std::make_unique<bzip2_decompressor>();
  return std::make_unique<zlib_decompressor>(kind);
}

frame_decompressor::result frame_decompressor::decompress(std::string_view frame,
                                                          std::size_t limit_bytes,
                                                          std::string& output) {
  reset();
  // LZ4 and Zstandard write straight to the output only if it has room to spare, and else copy.
  constexpr std::size_t spare_bytes = std::size_t{64} << 10;
  const std::size_t likely_bytes = std::min(4 * frame.size(), limit_bytes) + spare_bytes;
  if (output.size() < likely_bytes) output.resize(likely_bytes);

  std::size_t size = 0;
  for (;;) {
    result now = advance(frame, std::span(output).subspan(size));
    size += now.bytes.size();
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

std::unique_ptr<input_file> decompressed(input_file& stored, codec kind) {
  return contents_of(stored, kind, nullptr);
}

std::unique_ptr<input_file> decompressed(std::unique_ptr<input_file> stored, codec kind) {
  input_file& file = *stored;
  file.forget_start();
  return contents_of(file, kind, std::move(stored));
}

}  // namespace densefold::detail
