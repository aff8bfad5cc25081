#include "io/hdf5/filters.hpp"

#include <blosc.h>
#include <libdeflate.h>
#include <lz4.h>
#include <zstd.h>
extern "C" {
#include <lzf.h>
}

#include <algorithm>
#include <optional>

#include "io/block_source.hpp"
#include "io/hdf5/damaged_chunk.hpp"

namespace densefold::detail {
namespace {

/// Returns how many bytes it wrote, or nothing if `in` is damaged or gives more than `out` takes.
using decompressor = std::optional<std::size_t> (*)(std::string_view in, std::span<char> out);

std::optional<std::size_t> undo_gzip(std::string_view in, std::span<char> out) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> state(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!state) throw std::bad_alloc();
  std::size_t size = 0;
  const libdeflate_result result =
      libdeflate_zlib_decompress(state.get(), in.data(), in.size(), out.data(), out.size(), &size);
  return result == LIBDEFLATE_SUCCESS ? std::optional(size) : std::nullopt;
}

std::optional<std::size_t> undo_lzf(std::string_view in, std::span<char> out) {
  const std::size_t size =
      in.empty() ? 0 : lzf_decompress(in.data(), in.size(), out.data(), out.size());
  return size > 0 ? std::optional(size) : std::nullopt;
}

std::optional<std::size_t> undo_blosc(std::string_view in, std::span<char> out) {
  std::size_t size = 0;
  // The decompressor is not told how long its input is, and believes the header.
  if (blosc_cbuffer_validate(in.data(), in.size(), &size) != 0 || size > out.size()) return {};
  const int written = blosc_decompress_ctx(in.data(), out.data(), size, 1);
  return written > 0 ? std::optional<std::size_t>(written) : std::nullopt;
}

/// The size in 8 bytes and that of a block in 4, then each block after its stored size. All are
/// big-endian. A block that would not shrink is stored as it is.
std::optional<std::size_t> undo_lz4(std::string_view in, std::span<char> out) {
  if (in.size() < 12 || load_big32(in.data()) != 0) return {};
  const std::size_t size = load_big32(in.data() + 4);
  const std::size_t block_size = load_big32(in.data() + 8);
  if (size > out.size() || block_size == 0) return {};
  in.remove_prefix(12);
  for (std::size_t done = 0; done < size; done += block_size) {
    if (in.size() < 4 || load_big32(in.data()) > in.size() - 4) return {};
    const std::string_view block = in.substr(4, load_big32(in.data()));
    const int wanted = std::min(block_size, size - done);
    if (std::ssize(block) == wanted) {
      block.copy(&out[done], wanted);
    } else if (LZ4_decompress_safe(block.data(), &out[done], block.size(), wanted) != wanted) {
      return {};
    }
    in.remove_prefix(4 + block.size());
  }
  return size;
}

std::optional<std::size_t> undo_zstd(std::string_view in, std::span<char> out) {
  const std::size_t size = ZSTD_decompress(out.data(), out.size(), in.data(), in.size());
  return ZSTD_isError(size) == 0 ? std::optional(size) : std::nullopt;
}

struct compression {
  filter_id id;
  std::string_view name;
  decompressor undo;
};

const compression* find_compression(filter_id id) {
  static constexpr auto known = std::to_array<compression>({{filter_id::gzip, "gzip", undo_gzip},
                                                            {filter_id::lzf, "LZF", undo_lzf},
                                                            {filter_id::blosc, "Blosc", undo_blosc},
                                                            {filter_id::lz4, "LZ4", undo_lz4},
                                                            {filter_id::zstd, "zstd", undo_zstd}});
  const auto found = std::ranges::find(known, id, &compression::id);
  return found == known.end() ? nullptr : &*found;
}

/// With a constant `width`, compilers vectorise it.
void interleave_bytes(const char* __restrict in, std::size_t count, auto width,
                      char* __restrict out) {
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t byte = 0; byte < width; ++byte) out[i * width + byte] = in[byte * count + i];
  }
}

/// The first bytes of all elements come first, then the second bytes. A remainder is left alone.
std::string_view undo_shuffle(std::string_view in, std::size_t width, scratch_bytes& scratch) {
  const std::span<char> out = scratch.take(in.size());
  width = std::max<std::size_t>(width, 1);
  const std::size_t count = in.size() / width;
  const auto interleave = [&](auto size) { interleave_bytes(in.data(), count, size, out.data()); };
  switch (width) {
    case 1: interleave(std::integral_constant<std::size_t, 1>{}); break;
    case 2: interleave(std::integral_constant<std::size_t, 2>{}); break;
    case 4: interleave(std::integral_constant<std::size_t, 4>{}); break;
    case 8: interleave(std::integral_constant<std::size_t, 8>{}); break;
    default: interleave(width);
  }
  std::ranges::copy(in.substr(count * width), out.begin() + count * width);
  return {out.data(), out.size()};
}

/// The last four bytes are Fletcher's two sums, modulo 65535, of the rest as big-endian words.
std::string_view undo_fletcher32(std::string_view in) {
  constexpr std::uint64_t modulus = 65535;
  if (in.size() < 4) fail<damaged_chunk>("has no room for its checksum");
  const std::string_view data = in.substr(0, in.size() - 4);
  std::uint64_t sum = 0, sum_of_sums = 0;
  const auto add = [&](std::uint64_t word) { sum_of_sums += sum += word; };
  for (std::size_t i = 0; i + 1 < data.size();) {
    const std::size_t end = std::min(data.size() - 1, i + (std::size_t{1} << 20));
    for (; i < end; i += 2) add(__builtin_bswap16(load_little<std::uint16_t>(&data[i])));
    sum %= modulus;
    sum_of_sums %= modulus;
  }
  if (data.size() % 2 != 0) add(static_cast<std::uint8_t>(data.back()) << 8);
  const auto stored = load_little<std::uint32_t>(in.data() + data.size());
  if ((stored & 0xFFFF) % modulus != sum % modulus ||
      (stored >> 16) % modulus != sum_of_sums % modulus) {
    fail<damaged_chunk>("fails its checksum");
  }
  return data;
}

}  // namespace

bool can_undo(filter_id id) {
  return id == filter_id::shuffle || id == filter_id::fletcher32 || find_compression(id) != nullptr;
}

std::string_view undo_filters(std::span<const chunk_filter> filters, std::uint32_t skipped,
                              std::string_view stored, std::size_t size,
                              std::array<scratch_bytes, 2>& scratch) {
  // Between two filters a chunk may be a little larger than it began.
  const std::size_t room = size + size / 8 + 1024;
  std::size_t turn = 0;
  for (std::size_t i = filters.size(); i-- > 0;) {
    if ((skipped >> i & 1) != 0) continue;
    if (filters[i].id == filter_id::fletcher32) {
      stored = undo_fletcher32(stored);
    } else if (filters[i].id == filter_id::shuffle) {
      stored = undo_shuffle(stored, filters[i].first_parameter, scratch[turn++ % 2]);
    } else if (const compression* method = find_compression(filters[i].id)) {
      const std::span<char> out = scratch[turn++ % 2].take(room);
      const std::optional<std::size_t> written = method->undo(stored, out);
      if (!written) fail<damaged_chunk>("cannot be decompressed with ", method->name);
      stored = {out.data(), *written};
    }
  }
  if (stored.size() != size) fail<damaged_chunk>("holds ", stored.size(), " bytes, not ", size);
  return stored;
}

}  // namespace densefold::detail
