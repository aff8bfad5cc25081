#include "io/read/hdf5/filters.hpp"

#include <blosc.h>
#include <libdeflate.h>
#include <lz4.h>
#include <zstd.h>

extern "C" {
#include <lzf.h>
#include <szlib.h>
}

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "io/read/block_source.hpp"

namespace densefold::detail {
namespace {

using parameter_list = std::span<const std::uint32_t>;

/// The scale-offset filter's parameters, in their order.
struct scale_offset_settings {
  std::uint32_t method;
  std::int32_t scale;  ///< Decimals for floats, and bits for integers.
  std::uint32_t count;
  std::uint32_t is_float;
  std::uint32_t size_bytes;
  std::uint32_t is_signed;
  std::uint32_t is_big_endian;
  std::uint32_t has_fill_value;
  std::uint64_t fill_value;
};

/// The highest bit of each byte comes first.
std::uint64_t bits_at(std::string_view packed, std::uint64_t first, unsigned count) {
  std::uint64_t value = 0;
  while (count > 0) {
    const unsigned left = 8 - first % 8, taken = std::min(left, count);
    const unsigned byte = static_cast<std::uint8_t>(packed[first / 8]);
    value = value << taken | (byte >> (left - taken) & ((1U << taken) - 1));
    first += taken;
    count -= taken;
  }
  return value;
}

/// The bits of the value that `code` stands for.
std::uint64_t restored(std::uint64_t code, std::uint64_t smallest,
                       const scale_offset_settings& settings) {
  if (settings.is_float == 0) return smallest + code;
  if (settings.size_bytes == 8) {
    return std::bit_cast<std::uint64_t>(static_cast<double>(code) / std::pow(10.0, settings.scale) +
                                        std::bit_cast<double>(smallest));
  }
  return std::bit_cast<std::uint32_t>(static_cast<float>(code) /
                                          std::pow(10.0F, static_cast<float>(settings.scale)) +
                                      std::bit_cast<float>(static_cast<std::uint32_t>(smallest)));
}

/// Undoes HDF5's scale-offset filter, which stores each value less the chunk's smallest, in as few
/// bits as will do. Floats are first rounded to some decimals. Returns how many bytes it wrote, or
/// nothing if `in` or the parameters are damaged.
std::optional<std::size_t> undo_scale_offset(std::string_view in, std::span<char> out,
                                             parameter_list parameters) {
  scale_offset_settings settings{};
  if (parameters.size_bytes() < sizeof settings) return std::nullopt;
  std::memcpy(&settings, parameters.data(), sizeof settings);
  const std::size_t size = settings.size_bytes, total = size * settings.count;
  if (size < 1 || size > 8 || total > out.size()) return std::nullopt;
  if (settings.is_float == 0 && std::cmp_equal(settings.scale, 8 * size)) {
    return in.copy(out.data(), total);
  }

  // A chunk begins with the width of its codes in 4 bytes, and its smallest value at byte 5.
  constexpr std::size_t header_bytes = 21;
  if (in.size() < header_bytes) return std::nullopt;
  const auto width = load_little<std::uint32_t>(in.data());
  const auto smallest = load_little<std::uint64_t>(in.data() + 5);
  in.remove_prefix(header_bytes);
  if (width > 8 * size || std::uint64_t{width} * settings.count > 8 * in.size()) {
    return std::nullopt;
  }
  for (std::size_t i = 0; i < settings.count; ++i) {
    const std::span element = out.subspan(i * size, size);
    if (width == 8 * size) {
      in.copy(element.data(), size, i * size);
    } else {
      const std::uint64_t code = bits_at(in, i * width, width);
      const bool is_fill = settings.has_fill_value != 0 && code + 1 == std::uint64_t{1} << width;
      const std::uint64_t value =
          is_fill ? settings.fill_value : restored(code, smallest, settings);
      std::memcpy(element.data(), &value, size);
    }
    if (settings.is_big_endian != 0) std::ranges::reverse(element);
  }
  return total;
}

/// Returns how many bytes it wrote, or nothing if `in` is damaged or gives more than `out` takes.
using decompressor = std::optional<std::size_t> (*)(std::string_view in, std::span<char> out,
                                                    parameter_list parameters);

std::optional<std::size_t> undo_gzip(std::string_view in, std::span<char> out,
                                     parameter_list /*parameters*/) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> state(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!state) throw std::bad_alloc();
  std::size_t size = 0;
  const libdeflate_result result =
      libdeflate_zlib_decompress(state.get(), in.data(), in.size(), out.data(), out.size(), &size);
  return result == LIBDEFLATE_SUCCESS ? std::optional(size) : std::nullopt;
}

std::optional<std::size_t> undo_lzf(std::string_view in, std::span<char> out,
                                    parameter_list /*parameters*/) {
  const std::size_t size =
      in.empty() ? 0 : lzf_decompress(in.data(), in.size(), out.data(), out.size());
  return size > 0 ? std::optional(size) : std::nullopt;
}

std::optional<std::size_t> undo_blosc(std::string_view in, std::span<char> out,
                                      parameter_list /*parameters*/) {
  std::size_t size = 0;
  // Blosc's decompressor takes no input size and trusts the header, so validate that first.
  if (blosc_cbuffer_validate(in.data(), in.size(), &size) != 0 || size > out.size()) return {};
  const int written = blosc_decompress_ctx(in.data(), out.data(), size, 1);
  return written > 0 ? std::optional<std::size_t>(written) : std::nullopt;
}

/// The size in 8 bytes and that of a block in 4, then each block after its stored size. All are
/// big-endian. A block that would not shrink is stored as it is.
std::optional<std::size_t> undo_lz4(std::string_view in, std::span<char> out,
                                    parameter_list /*parameters*/) {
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

std::optional<std::size_t> undo_zstd(std::string_view in, std::span<char> out,
                                     parameter_list /*parameters*/) {
  const std::size_t size = ZSTD_decompress(out.data(), out.size(), in.data(), in.size());
  return ZSTD_isError(size) == 0 ? std::optional(size) : std::nullopt;
}

/// The size comes first, in 4 bytes. The parameters are checked, because libaec divides by them and
/// allocates by them unchecked.
std::optional<std::size_t> undo_szip(std::string_view in, std::span<char> out,
                                     parameter_list parameters) {
  if (in.size() < 4 || parameters.size() != 4) return {};
  const std::uint32_t block = parameters[1], bits = parameters[2], line = parameters[3];
  std::size_t size = load_little<std::uint32_t>(in.data());
  if (size > out.size() || block < 2 || block > SZ_MAX_PIXELS_PER_BLOCK || block % 2 != 0 ||
      line < block || line > SZ_MAX_PIXELS_PER_SCANLINE || bits < 8 || bits > 64 ||
      !std::has_single_bit(bits) || size % (bits / 8) != 0) {
    return {};
  }
  SZ_com_t settings{static_cast<int>(parameters[0]), static_cast<int>(bits),
                    static_cast<int>(block), static_cast<int>(line)};
  const int result =
      SZ_BufftoBuffDecompress(out.data(), &size, in.data() + 4, in.size() - 4, &settings);
  return result == SZ_OK ? std::optional(size) : std::nullopt;
}

struct compression {
  filter_id id;
  std::string_view name;
  decompressor undo;
};

const compression* find_compression(filter_id id) {
  static constexpr auto known =
      std::to_array<compression>({{filter_id::gzip, "gzip", undo_gzip},
                                  {filter_id::lzf, "LZF", undo_lzf},
                                  {filter_id::blosc, "Blosc", undo_blosc},
                                  {filter_id::lz4, "LZ4", undo_lz4},
                                  {filter_id::zstd, "zstd", undo_zstd},
                                  {filter_id::szip, "szip", undo_szip},
                                  {filter_id::scale_offset, "scale-offset", undo_scale_offset}});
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

std::string_view undo_fletcher32(std::string_view in) {
  if (in.size() < 4) fail<damaged_chunk>("has no room for its checksum");
  const std::string_view data = in.substr(0, in.size() - 4);
  if (load_little<std::uint32_t>(in.data() + data.size()) != fletcher32(data)) {
    fail<damaged_chunk>("fails its checksum");
  }
  return data;
}

}  // namespace

/// Two sums modulo 65535: of the big-endian words, and of the first sum after each word.
std::uint32_t fletcher32(std::string_view data) {
  // A multiple of 65535 reduces to 65535, unless it is 0.
  const auto reduced = [](std::uint64_t total) { return total == 0 ? 0 : (total - 1) % 65535 + 1; };
  const auto word_at = [&](std::size_t i) -> std::uint32_t {
    return __builtin_bswap16(load_little<std::uint16_t>(data.data() + i));
  };
  std::uint64_t sum = 0, sum_of_sums = 0;
  // Each lane sums its own words, so that compilers vectorise it. 256 rounds fit in 32 bits.
  constexpr std::size_t lanes = 16, most_rounds = 256;
  while (const std::size_t rounds = std::min(data.size() / (2 * lanes), most_rounds)) {
    std::array<std::uint32_t, lanes> sums{}, sums_of_sums{};
    for (std::size_t round = 0; round < rounds; ++round) {
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        sums_of_sums[lane] += sums[lane] += word_at(2 * (round * lanes + lane));
      }
    }
    sum_of_sums += sum * rounds * lanes;
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      sum += sums[lane];
      sum_of_sums += lanes * sums_of_sums[lane] - lane * sums[lane];
    }
    sum = reduced(sum);
    sum_of_sums = reduced(sum_of_sums);
    data.remove_prefix(2 * rounds * lanes);
  }
  for (; data.size() > 1; data.remove_prefix(2)) sum_of_sums += sum += word_at(0);
  if (!data.empty()) sum_of_sums += sum += static_cast<std::uint8_t>(data[0]) << 8;
  return reduced(sum_of_sums) << 16 | reduced(sum);
}

bool can_undo(const chunk_filter& filter) {
  // N-bit changes nothing in numbers that use all their bits, and says so in its second parameter.
  if (filter.id == filter_id::nbit) {
    return filter.parameters.size() > 1 && filter.parameters[1] != 0;
  }
  return filter.id == filter_id::shuffle || filter.id == filter_id::fletcher32 ||
         find_compression(filter.id) != nullptr;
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
      const std::size_t width = filters[i].parameters.empty() ? 1 : filters[i].parameters[0];
      stored = undo_shuffle(stored, width, scratch[turn++ % 2]);
    } else if (const compression* method = find_compression(filters[i].id)) {
      const std::span<char> out = scratch[turn++ % 2].take(room);
      const std::optional<std::size_t> written = method->undo(stored, out, filters[i].parameters);
      if (!written) fail<damaged_chunk>("cannot be decompressed with ", method->name);
      stored = {out.data(), *written};
    }
  }
  if (stored.size() != size) fail<damaged_chunk>("holds ", stored.size(), " bytes, not ", size);
  return stored;
}

}  // namespace densefold::detail
