#pragma once

// NumPy's structured arrays of events, as the tonic drop-in reads and writes them.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "arrays.hpp"
#include "base/errors.hpp"
#include "densefold/dtype.hpp"

namespace densefold::python {

/// Where a record has one of its fields.
struct record_field {
  std::size_t offset = 0;
  dtype type = dtype::int64;
};

/// The fields t, x, y and p, in this order. Any may be missing, and a record may have others.
struct record_layout {
  std::array<std::optional<record_field>, 4> fields;
};

/// Calls `use` with a zero of the C++ type that stores a field of `type`.
template <class Use>
void with_field_type(dtype type, Use use) {
  switch (type) {
    case dtype::int8: return use(std::int8_t{});
    case dtype::int16: return use(std::int16_t{});
    case dtype::int32: return use(std::int32_t{});
    case dtype::int64: return use(std::int64_t{});
    case dtype::boolean:
    case dtype::uint8: return use(std::uint8_t{});
    case dtype::uint16: return use(std::uint16_t{});
    case dtype::uint32: return use(std::uint32_t{});
    case dtype::uint64: return use(std::uint64_t{});
    case dtype::float32: return use(float{});
    case dtype::float64: return use(double{});
    default: detail::fail<argument_error>("a field of type ", to_string(type), " cannot be read");
  }
}

/// Reads a field, which need not be aligned.
template <class T>
T read_field(const std::byte* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

/// Borrowed records. The stride is in bytes, and may be negative.
struct record_span {
  std::byte* data = nullptr;
  std::size_t size = 0;
  std::ptrdiff_t stride = 0;
  std::size_t record_bytes = 0;

  std::byte* at(std::size_t index) const {
    return data + static_cast<std::ptrdiff_t>(index) * stride;
  }
  record_span part(std::size_t begin, std::size_t end) const {
    return {at(begin), end - begin, stride, record_bytes};
  }
  bool is_contiguous() const { return stride == static_cast<std::ptrdiff_t>(record_bytes); }
};

/// A one-dimensional array that Python lends for as long as this lives.
class borrowed_records {
 public:
  /// An output must also be contiguous.
  enum use { input, output };

  borrowed_records(nb::handle array, const record_layout& layout, use wanted) {
    const int flags = wanted == output ? PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE : PyBUF_STRIDES;
    if (PyObject_GetBuffer(array.ptr(), &loan_.buffer, flags) != 0) throw nb::python_error();
    bool fits = loan_.buffer.ndim == 1;
    for (const auto& field : layout.fields) {
      fits &= !field || field->offset + size_of(field->type) <= record_bytes();
    }
    if (!fits) {
      detail::fail<argument_error>("expected a one-dimensional array of the layout's records");
    }
  }

  record_span span() const {
    const Py_buffer& buffer = loan_.buffer;
    const auto size = static_cast<std::size_t>(buffer.shape[0]);
    return {static_cast<std::byte*>(buffer.buf), size,
            size > 1 ? buffer.strides[0] : buffer.itemsize, record_bytes()};
  }

 private:
  std::size_t record_bytes() const { return static_cast<std::size_t>(loan_.buffer.itemsize); }

  array_loan loan_;
};

/// Calls `use` with a function that copies one record, as in `copy(to, from)`. For the usual sizes
/// that is two moves which may overlap, and so much quicker than a call of `memmove`.
template <class Use>
void with_record_copier(std::size_t bytes, Use use) {
  const auto in_two_moves_of = [bytes]<class Half>(Half) {
    return [last = bytes - sizeof(Half)](std::byte* to, const std::byte* from) {
      const auto head = read_field<Half>(from), tail = read_field<Half>(from + last);
      std::memcpy(to, &head, sizeof head);
      std::memcpy(to + last, &tail, sizeof tail);
    };
  };
  if (bytes >= 8 && bytes <= 16) {
    use(in_two_moves_of(std::uint64_t{}));
  } else if (bytes > 16 && bytes <= 32) {
    use(in_two_moves_of(std::array<std::uint64_t, 2>{}));
  } else {
    use([bytes](std::byte* to, const std::byte* from) { std::memmove(to, from, bytes); });
  }
}

/// Copies these `rows` of `source` to `to`, side by side. If the rows rise, `to` may be in the same
/// array, at or before `source`.
inline void gather_records(record_span source, std::span<const std::uint16_t> rows, std::byte* to) {
  with_record_copier(source.record_bytes, [source, rows, to](auto copy) {
    std::byte* next = to;
    const std::size_t count = rows.size();
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; ++i) {
      copy(next, source.at(rows[i]));
      next += source.record_bytes;
    }
  });
}

}  // namespace densefold::python
