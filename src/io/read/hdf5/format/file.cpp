#include "io/read/hdf5/format/file.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "io/read/diagnostics.hpp"
#include "io/read/formats.hpp"

namespace densefold::detail {
namespace {

constexpr std::uint64_t max_metadata_bytes = std::uint64_t{256} << 20;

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

hdf5_file::hdf5_file(const input_file& input)
    : input_(input),
      base_(find_superblock(input, {}).value_or(0)),
      size_bytes_(input.size_bytes().value_or(0)) {
  read_superblock();
}

void hdf5_file::read_superblock() {
  constexpr std::string_view what = "the superblock";
  hdf5_cursor start = read(0, 16, what);
  start.expect(hdf5_signature);
  const unsigned version = start.version(3);
  take_field_sizes(version < 2 ? start.skip(4) : start);

  const std::size_t fixed_bytes = version == 0 ? 24 : version == 1 ? 28 : 12;
  const std::size_t last_bytes = version < 2 ? length_bytes_ + address_bytes_ : 4;
  hdf5_cursor block = read(0, fixed_bytes + 4 * address_bytes_ + last_bytes, what);
  if (version >= 2) block.verify_checksum();
  const unsigned flags = block.skip(fixed_bytes - 1).byte();
  is_unclosed_ = version == 3 && (flags & 1) != 0;
  const std::uint64_t stated_base = block.address();
  if (const std::uint64_t address = block.address(); version >= 2) extension_address_ = address;
  is_cut_ = offset_of(block.address() - stated_base) > size_bytes_;
  // The older versions have the address of a driver's block, and the root's empty name.
  if (version < 2) block.skip(address_bytes_ + length_bytes_);
  root_address_ = block.address();
}

void hdf5_file::take_field_sizes(hdf5_cursor& superblock) {
  for (std::size_t* size : {&address_bytes_, &length_bytes_}) {
    *size = superblock.byte();
    superblock.require(*size == 2 || *size == 4 || *size == 8, "has fields of ", *size, " bytes");
  }
}

std::uint64_t hdf5_file::offset_of(std::uint64_t address) const {
  return base_ + std::min(address, std::uint64_t{1} << 62);
}

hdf5_cursor hdf5_file::read(std::uint64_t address, std::uint64_t size,
                            std::string_view what) const {
  const std::uint64_t offset = offset_of(address);
  if (size > max_metadata_bytes) {
    fail_as_damaged(input_, offset, what, " claims ", size, " bytes");
  }
  if (offset + size > size_bytes_) {
    if (!is_cut_) fail_as_damaged(input_, offset, what, " lies past the end of the file");
    fail<truncation_error>(input_.name(), " was cut short at byte ", size_bytes_,
                           ", before what describes its events");
  }
  std::string bytes(size, '\0');
  if (input_.read_at(offset, bytes) < size) fail<io_error>(input_.name(), ": ", file_shrank);
  return {*this, offset, std::move(bytes), what};
}

hdf5_cursor hdf5_file::read_metadata(std::uint64_t address, std::uint64_t size,
                                     std::string_view what) const {
  hdf5_cursor piece = read(address, size, what);
  constexpr std::uint64_t cost_of_a_read = 256;
  charge(size + cost_of_a_read);
  return piece;
}

void hdf5_file::charge(std::uint64_t bytes) const {
  constexpr std::uint64_t free_bytes = std::uint64_t{16} << 20;
  charged_bytes_ += bytes;
  if (charged_bytes_ <= std::min(free_bytes + 16 * size_bytes_, max_metadata_bytes)) return;
  fail<data_error>(input_.name(),
                   " is damaged: its groups and headers run in a circle, or have over ",
                   max_metadata_bytes >> 20, " MiB");
}

}  // namespace densefold::detail
