#include "io/read/numpy/npy_array.hpp"

#include <array>
#include <utility>

#include "base/text.hpp"
#include "base/wording.hpp"
#include "io/read/block_source.hpp"

namespace densefold::detail {
namespace {

/// Reads as much of Python's syntax as NumPy writes.
class python_literal {
 public:
  python_literal(const input_file& file, std::string_view text, std::size_t start)
      : file_(file), text_(text), at_(start) {}

  bool is_next(std::string_view token) {
    while (at_ < text_.size() && (is_blank(text_[at_]) || text_[at_] == '\n')) ++at_;
    return text_.substr(at_).starts_with(token);
  }

  bool accept(std::string_view token) {
    if (!is_next(token)) return false;
    at_ += token.size();
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_here(concat("expected ", token));
  }

  /// Calls `read_item` for each of the items between two brackets.
  template <class ReadItem>
  void sequence(std::string_view open, std::string_view close, const ReadItem& read_item) {
    expect(open);
    while (!accept(close)) {
      read_item();
      if (!is_next(close)) expect(",");
    }
  }

  std::string_view string() {
    accept("u");
    if (!accept("\"")) expect("'");
    const std::size_t end = text_.find(text_[at_ - 1], at_);
    if (end == text_.npos) fail_here("a string does not end");
    const std::size_t start = std::exchange(at_, end + 1);
    return text_.substr(start, end - start);
  }

  bool boolean() {
    if (accept("True")) return true;
    expect("False");
    return false;
  }

  std::vector<std::uint64_t> shape() {
    std::vector<std::uint64_t> sizes;
    sequence("(", ")", [&] {
      const auto [end, problem] =
          std::from_chars(text_.data() + at_, text_.data() + text_.size(), sizes.emplace_back());
      if (problem != std::errc()) fail_here("expected a size");
      at_ = end - text_.data();
      accept("L");  // From Python 2.
    });
    return sizes;
  }

  [[noreturn]] void fail_here(std::string_view why) const {
    fail_as_damaged(file_, at_, why, " in the .npy header");
  }

 private:
  const input_file& file_;
  std::string_view text_;
  std::size_t at_;
};

std::optional<dtype> dtype_coded(std::string_view code) {
  // In the order of `dtype`.
  constexpr std::array<std::string_view, 11> codes{"i1", "i2", "i4", "i8", "u1", "u2",
                                                   "u4", "u8", "f4", "f8", "b1"};
  const auto* found = std::ranges::find(codes, code);
  if (found == codes.end()) return std::nullopt;
  return static_cast<dtype>(found - codes.begin());
}

std::optional<io::time_unit> unit_coded(std::string_view code) {
  constexpr std::array<std::string_view, 4> codes{"m8[s]", "m8[ms]", "m8[us]", "m8[ns]"};
  const auto* found = std::ranges::find(codes, lower_case(code));
  if (found == codes.end()) return std::nullopt;
  return static_cast<io::time_unit>(found - codes.begin());
}

/// Reads a type, and the shape that may follow it in a record.
void read_field(const input_file& file, python_literal& text, std::string_view name,
                npy_array& array) {
  if (text.is_next("[")) refuse(file, "a NumPy array of nested records");
  npy_field field;
  field.name = name;
  field.offset = array.item_bytes;
  field.descr = text.string();
  std::string_view code = field.descr;
  field.is_big_endian = code.starts_with('>');
  code.remove_prefix(std::min(code.find_first_not_of("<>|="), code.size()));
  if (code.starts_with('O')) refuse(file, "a NumPy array of pickled Python objects");
  if (code.empty()) text.fail_here("a type is empty");
  field.unit = unit_coded(code);
  field.type = field.unit ? dtype::int64 : dtype_coded(code);

  std::uint64_t size = small_number(code.substr(1, code.find('[') - 1)) * (code[0] == 'U' ? 4 : 1);
  if (size == 0) text.fail_here(concat("the type ", excerpt(field.descr), " has no valid size"));
  if (array.is_structured && text.accept(",") && text.is_next("(")) {
    for (const std::uint64_t count : text.shape()) {
      constexpr std::uint64_t too_large = npy_array::max_item_bytes + 1;
      size = std::min(size * std::min(count, too_large), too_large);
      if (count != 1) field.type.reset();
    }
  }
  array.item_bytes += size;
  if (array.item_bytes > npy_array::max_item_bytes)
    refuse(file, "a NumPy array of records over 64 KiB each");
  if (!name.empty() || !array.is_structured) array.fields.push_back(std::move(field));
}

void read_descr(const input_file& file, python_literal& text, npy_array& array) {
  if (array.item_bytes > 0) text.fail_here("a second descr");
  array.is_structured = text.is_next("[");
  if (!array.is_structured) return read_field(file, text, "", array);
  text.sequence("[", "]", [&] {
    text.expect("(");
    std::string_view name;
    if (text.is_next("(")) {
      text.sequence("(", ")", [&] { name = text.string(); });  // A title, and then the name.
    } else {
      name = text.string();
    }
    text.expect(",");
    read_field(file, text, name, array);
    text.expect(")");
  });
}

}  // namespace

npy_array::npy_array(input_file& file) {
  constexpr std::size_t version_at = 6;
  constexpr std::size_t length_at = 8;
  const std::string_view start = file.peek(length_at + 4);
  if (start.size() < length_at + 4) fail_in_cut_header(file);
  const int version = static_cast<std::uint8_t>(start[version_at]);
  if (version < 1 || version > 3)
    fail_as_damaged(file, version_at, "the .npy version is ", version, "; expected 1, 2 or 3");
  const std::size_t text_at = length_at + (version == 1 ? 2 : 4);
  const std::size_t length = version == 1 ? load_little<std::uint16_t>(&start[length_at])
                                          : load_little<std::uint32_t>(&start[length_at]);
  if (length > max_header_bytes)
    fail_as_damaged(file, length_at, "the header claims ", length, " bytes; the limit is 64 KiB");
  const std::string_view header = file.peek(text_at + length).substr(0, text_at + length);
  if (header.size() < text_at + length) fail_in_cut_header(file);

  python_literal text(file, header, text_at);
  bool has_shape = false;
  text.sequence("{", "}", [&] {
    const std::string_view key = text.string();
    text.expect(":");
    if (key == "descr") {
      read_descr(file, text, *this);
    } else if (key == "fortran_order") {
      is_fortran_order = text.boolean();
    } else if (key == "shape") {
      shape = text.shape();
      has_shape = true;
    } else {
      text.fail_here(concat("the unknown key ", excerpt(key)));
    }
  });
  if (item_bytes == 0 || !has_shape) text.fail_here("no descr or no shape");
  // A wrong length would shift every record.
  if (!header.ends_with('\n'))
    fail_as_damaged(file, header.size() - 1, "the .npy header does not end with a line feed");
  is_our_own = is_structured && header.find(", )}") != header.npos;
  file.consume(header.size());
}

}  // namespace densefold::detail
