#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/bit_words.hpp"
#include "base/errors.hpp"
#include "densefold/error.hpp"
#include "io/read/input_file.hpp"

// The structures in this folder are those of the HDF5 File Format Specification, version 3.0. They
// are parsed here, and not by libhdf5, because that trusts the sizes and addresses in a file: one
// flipped bit can crash or hang it.
namespace densefold::detail {

class hdf5_file;

/// The address of what was never written.
inline constexpr std::uint64_t no_address = UINT64_MAX;

/// Takes one field after another from a piece of a file. A field that passes the end of the piece
/// is a `data_error`. Copies share the bytes, and each has its own position.
class hdf5_cursor {
 public:
  /// `what` is as in "an object header", and outlives the cursor.
  hdf5_cursor(const hdf5_file& file, std::uint64_t file_offset, std::string bytes,
              std::string_view what);

  const hdf5_file& file() const { return *file_; }
  std::uint64_t file_offset() const { return start_offset_ + (rest_.data() - bytes_->data()); }
  std::string_view rest() const { return rest_; }

  std::string_view bytes(std::uint64_t size);
  hdf5_cursor& skip(std::uint64_t size) {
    bytes(size);
    return *this;
  }
  /// The next `size` bytes, as a piece of their own.
  hdf5_cursor part(std::uint64_t size);
  /// Text that ends in a zero, and is padded to a multiple of `alignment` bytes.
  std::string_view name(std::size_t alignment = 1);

  /// Little-endian, in at most 8 bytes.
  std::uint64_t number(std::size_t size);
  unsigned byte() { return number(1); }
  /// The superblock says how many bytes a length and an address have.
  std::uint64_t length();
  std::uint64_t address();

  void expect(std::string_view signature);
  /// Takes a version byte, and throws `data_error` if it is above `newest`.
  unsigned version(unsigned newest);
  /// Takes the checksum off the end, and compares it with that of the bytes before it.
  void verify_checksum();
  /// For a checksum that lies `ahead` bytes on, and covers all the bytes with itself as zeros.
  void verify_inner_checksum(std::size_t ahead) const;

  /// `why` follows the name of the piece, as in "has no name".
  template <class... Parts>
  void require(bool is_valid, const Parts&... why) const {
    if (!is_valid) fail_as(concat(why...));
  }
  [[noreturn]] void fail_as(std::string_view why) const;
  [[noreturn]] void refuse_version(unsigned version) const;

 private:
  const hdf5_file* file_;
  std::uint64_t start_offset_;
  std::shared_ptr<const std::string> bytes_;
  std::string_view rest_;
  std::string_view what_;
};

/// How many bytes a field has whose largest value is `most`.
inline std::size_t bytes_to_hold(std::uint64_t most) { return (std::bit_width(most | 1) + 7) / 8; }

/// What was asked for lies beyond the end of a file that was cut short.
struct truncation_error : data_error {
  using data_error::data_error;
};

/// What the superblock says, and the bytes at an address.
class hdf5_file {
 public:
  /// `input` has a superblock, is not a pipe, and must outlive this.
  explicit hdf5_file(const input_file& input);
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
