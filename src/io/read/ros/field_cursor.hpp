#pragma once

#include <cstdint>
#include <stdexcept>
#include <string_view>

#include "io/read/block_source.hpp"

namespace densefold::detail {

/// Bytes that break their format's rules. Whoever knows where they lie turns it into a
/// `data_error`.
struct malformed_bytes : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Takes one little-endian field after another. One that passes the end is `malformed_bytes`.
class field_cursor {
 public:
  /// With `is_aligned`, each number is padded to a multiple of its size, as in CDR.
  explicit field_cursor(std::string_view bytes, bool is_aligned = false)
      : all_(bytes), is_aligned_(is_aligned) {}

  std::size_t position() const { return position_; }
  std::string_view rest() const { return all_.substr(position_); }

  std::string_view bytes(std::uint64_t size) {
    if (size > rest().size()) throw malformed_bytes("a field runs past the end");
    position_ += size;
    return all_.substr(position_ - size, size);
  }

  template <class T>
  T number() {
    if (is_aligned_) bytes(-position_ % sizeof(T));
    return load_little<T>(bytes(sizeof(T)).data());
  }

  /// Bytes after their number, which has 32 bits.
  std::string_view counted_bytes() { return bytes(number<std::uint32_t>()); }

 private:
  std::string_view all_;
  std::size_t position_ = 0;
  bool is_aligned_;
};

}  // namespace densefold::detail
