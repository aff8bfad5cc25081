#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/bit_words.hpp"
#include "base/errors.hpp"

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

}  // namespace densefold::detail
