#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "densefold/error.hpp"
#include "io/read/hdf5/format/cursor.hpp"
#include "io/read/input_file.hpp"

namespace densefold::detail {

/// What was asked for lies beyond the end of a file that was cut short.
struct truncation_error : data_error {
  using data_error::data_error;
};

/// Where the superblock lies: at byte 0, or after a user block of 512, 1024, 2048... bytes. `start`
/// is the first bytes of `input`, and all that is searched of a pipe.
std::optional<std::uint64_t> find_superblock(const input_file& input, std::string_view start);

/// What the superblock says, and the bytes at an address.
class hdf5_file {
 public:
  /// `input` has a superblock, and must outlive this. A pipe is first copied to a file.
  explicit hdf5_file(input_file& input);
  hdf5_file(const hdf5_file&) = delete;
  hdf5_file& operator=(const hdf5_file&) = delete;

  const input_file& input() const { return input_; }
  bool is_cut() const { return is_cut_; }
  /// Whether its writer still has it open, or died before closing it.
  bool is_unclosed() const { return is_unclosed_; }
  std::size_t address_bytes() const { return address_bytes_; }
  std::size_t length_bytes() const { return length_bytes_; }
  std::uint64_t root_address() const { return root_address_; }
  /// The address of the superblock extension, an object header with more settings, if there is one.
  std::uint64_t extension_address() const { return extension_address_; }

  /// Addresses count from the superblock. One that is absurd gives an offset past any file's end.
  std::uint64_t offset_of(std::uint64_t address) const;
  /// Reads `size` bytes, without charging for them. `what` names them in errors. Threads may call
  /// it at the same time.
  hdf5_cursor read(std::uint64_t address, std::uint64_t size, std::string_view what) const;
  /// Like `read`, for the metadata of groups and datasets, but also calls `charge`. For one thread
  /// only.
  hdf5_cursor read_metadata(std::uint64_t address, std::uint64_t size, std::string_view what) const;
  /// Structures that point to one another in a cycle would be read for ever. So all work on
  /// metadata counts against one budget, and this throws `data_error` when that is used up.
  void charge(std::uint64_t bytes) const;

 private:
  void read_superblock();
  void take_field_sizes(hdf5_cursor& superblock);

  const input_file& input_;
  std::uint64_t base_ = 0;
  std::uint64_t size_bytes_ = 0;
  std::size_t address_bytes_ = 8;
  std::size_t length_bytes_ = 8;
  std::uint64_t root_address_ = no_address;
  std::uint64_t extension_address_ = no_address;
  bool is_cut_ = true;
  bool is_unclosed_ = false;
  mutable std::uint64_t charged_bytes_ = 0;
};

}  // namespace densefold::detail
