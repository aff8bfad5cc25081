#include "io/read/hdf5/format/cursor.hpp"

#include <array>
#include <cstring>

#include "io/read/flaws.hpp"
#include "io/read/hdf5/format/file.hpp"

namespace densefold::detail {
namespace {

/// Bob Jenkins's hash "lookup3", with a seed of 0.
std::uint32_t lookup3(std::string_view bytes) {
  std::array<std::uint32_t, 3> state{};
  state.fill(0xDEADBEEF + bytes.size());
  while (!bytes.empty()) {
    std::array<std::uint32_t, 3> words{};
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(words.data()), sizeof words));
    for (std::size_t i = 0; i < 3; ++i) state[i] += words[i];
    if (bytes.empty()) break;
    constexpr std::array mixing_turns{4, 6, 8, 16, 19, 4};
#pragma GCC unroll 6
    for (std::size_t i = 0; i < mixing_turns.size(); ++i) {
      std::uint32_t& before = state[(i + 2) % 3];
      state[i % 3] = (state[i % 3] - before) ^ std::rotl(before, mixing_turns[i]);
      before += state[(i + 1) % 3];
    }
  }
  constexpr std::array final_turns{14, 11, 25, 16, 4, 14, 24};
  for (std::size_t i = 0; i < final_turns.size(); ++i) {
    const std::uint32_t before = state[(i + 1) % 3];
    state[(i + 2) % 3] = (state[(i + 2) % 3] ^ before) - std::rotl(before, final_turns[i]);
  }
  return state[2];
}

bool has_checksum(std::string_view bytes, std::uint64_t stored) {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  stored = lookup3(bytes);  // A fuzzer would never get past a real checksum.
#endif
  return stored == lookup3(bytes);
}

}  // namespace

hdf5_cursor::hdf5_cursor(const hdf5_file& file, std::uint64_t file_offset, std::string bytes,
                         std::string_view what)
    : file_(&file),
      start_offset_(file_offset),
      bytes_(std::make_shared<const std::string>(std::move(bytes))),
      rest_(*bytes_),
      what_(what) {}

std::string_view hdf5_cursor::bytes(std::uint64_t size) {
  require(size <= rest_.size(), "is shorter than what it holds");
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

hdf5_cursor hdf5_cursor::part(std::uint64_t size) {
  hdf5_cursor piece = *this;
  piece.rest_ = bytes(size);
  return piece;
}

std::string_view hdf5_cursor::name(std::size_t alignment) {
  const std::size_t size = std::min(rest_.find('\0'), rest_.size());
  return bytes(round_up(size + 1, alignment)).substr(0, size);
}

std::uint64_t hdf5_cursor::number(std::size_t size) {
  std::uint64_t value = 0;
  require(size <= sizeof value, "has a number of ", size, " bytes");
  std::memcpy(&value, bytes(size).data(), size);
  return value;
}

std::uint64_t hdf5_cursor::length() { return number(file_->length_bytes()); }

std::uint64_t hdf5_cursor::address() {
  const std::size_t size = file_->address_bytes();
  const std::uint64_t value = number(size);
  return value == no_address >> (64 - 8 * size) ? no_address : value;
}

void hdf5_cursor::expect(std::string_view signature) {
  require(rest_.starts_with(signature), "lacks its signature");
  skip(signature.size());
}

unsigned hdf5_cursor::version(unsigned newest) {
  const unsigned stated = byte();
  if (stated > newest) refuse_version(stated);
  return stated;
}

void hdf5_cursor::verify_checksum() {
  hdf5_cursor whole = *this;
  rest_ = whole.bytes(rest_.size() - 4);
  require(has_checksum(rest_, whole.number(4)), "fails its checksum");
}

void hdf5_cursor::verify_inner_checksum(std::size_t ahead) const {
  const std::uint64_t stored = hdf5_cursor(*this).skip(ahead).number(4);
  require(has_checksum(std::string(rest_).replace(ahead, 4, 4, '\0'), stored),
          "fails its checksum");
}

void hdf5_cursor::fail_as(std::string_view why) const {
  fail_as_damaged(file_->input(), file_offset(), what_, " ", why);
}

void hdf5_cursor::refuse_version(unsigned version) const {
  fail<data_error>(file_->input().name(), " is damaged, or newer than HDF5 2.0: ", what_,
                   " near byte ", file_offset(), " has a part of version ", version);
}

}  // namespace densefold::detail
