// MATLAB's .mat files. Version 7.3 is HDF5. Version 5, which MATLAB also writes for -v6 and -v7, is
// a sequence of variables, each perhaps compressed, whose arrays are stored column after column.
//
// It is parsed here, and not by matio, which loads a whole variable, and can crash, hang or give
// wrong values on one flipped bit.

#include <algorithm>
#include <array>
#include <set>

#include "base/bit_words.hpp"
#include "base/types.hpp"
#include "io/read/compressed/decompressor.hpp"
#include "io/read/formats.hpp"
#include "io/read/tables/column_source.hpp"

namespace densefold::detail {
namespace {

constexpr std::size_t mat_header_bytes = 128;
constexpr std::size_t mat_tag_bytes = 8;
constexpr std::uint32_t mat_array_type = 14;
constexpr std::uint32_t mat_compressed_type = 15;

/// A variable's place in the file. That of a plain one includes its tag.
struct mat_variable {
  std::uint64_t offset = 0;
  std::uint64_t size_bytes = 0;
  bool is_compressed = false;
};

/// A real matrix, which is a variable or a field of a struct.
struct mat_array {
  std::string path() const { return owner.empty() ? name : owner + '.' + name; }
  bool is_vector() const { return std::min(shape[0], shape[1]) <= 1; }

  std::string owner;  ///< The struct's path, as in "aedat.data". Empty for a variable.
  std::string name;
  std::array<std::uint64_t, 2> shape{};
  dtype type = dtype::uint8;  ///< As stored, which may be narrower than MATLAB shows.
  mat_variable variable;
  std::uint64_t values_at = 0;  ///< Within the variable's contents.
};

/// The variable's contents from byte `start` on.
std::unique_ptr<input_file> open_variable(const input_file& file, mat_variable variable,
                                          std::uint64_t start) {
  const std::uint64_t end = variable.offset + variable.size_bytes;
  auto contents = std::make_unique<input_file>(
      concat(file.name(), ", the variable at byte ", variable.offset),
      [&file, end,
       at = variable.offset + (variable.is_compressed ? 0 : start)](std::span<char> room) mutable {
        const std::size_t size = file.read_at(at, room.first(std::min(room.size(), end - at)));
        at += size;
        return input_file::supplied{size};
      });
  if (variable.is_compressed) contents = decompressed(std::move(contents), codec::zlib);
  contents->forget_start();
  if (variable.is_compressed) contents->skip(start);
  return contents;
}

std::optional<dtype> dtype_of_element(std::uint32_t type) {
  using enum dtype;
  constexpr std::array<std::optional<dtype>, 14> types{
      {{}, int8, uint8, int16, uint16, int32, uint32, float32, {}, float64, {}, {}, int64, uint64}};
  return type < types.size() ? types[type] : std::nullopt;
}

/// Finds the arrays in one variable. It reads to the end, so that a checksum is compared.
class variable_scan {
 public:
  /// The contents end before an element does.
  struct early_end {};

  variable_scan(const input_file& file, mat_variable variable, std::vector<mat_array>& found)
      : variable_(variable), contents_(open_variable(file, variable, 0)), found_(found) {}

  void run() {
    scan_array("", std::nullopt, UINT64_MAX, 0);
    contents_->skip(UINT64_MAX);
    if (contents_->is_cut()) throw early_end{};
  }

 private:
  struct element {
    std::uint32_t type;
    std::uint64_t size_bytes;
    std::uint64_t end;  ///< With its padding.
  };

  /// Takes the tag of an element that must lie before `limit`.
  element next_element(std::uint64_t limit) {
    const std::string_view tag = contents_->peek(mat_tag_bytes);
    if (tag.size() < mat_tag_bytes) throw early_end{};
    const std::uint64_t start = contents_->position_bytes();
    // A small element has its size beside its type, and its bytes in the tag's second half.
    const std::uint64_t small_size = load_little<std::uint16_t>(&tag[2]);
    const std::uint64_t size = small_size > 0 ? small_size : load_little<std::uint32_t>(&tag[4]);
    const std::uint64_t values_at = start + (small_size > 0 ? 4 : mat_tag_bytes);
    require(small_size <= 4 && values_at + size <= limit, "an element runs past its array");
    const std::uint32_t type = load_little<std::uint16_t>(tag.data());
    contents_->consume(values_at - start);
    return {type, size, start + round_up(values_at + size - start, mat_tag_bytes)};
  }

  std::string next_bytes(std::uint64_t limit) {
    const element next = next_element(limit);
    require(next.size_bytes <= std::size_t{1} << 20, "an array's header has over 1 MiB");
    std::string bytes(contents_->peek(next.size_bytes).substr(0, next.size_bytes));
    skip_to(next.end);
    return bytes;
  }

  void skip_to(std::uint64_t end) {
    const std::uint64_t size = end - std::min(end, contents_->position_bytes());
    if (contents_->skip(size) < size) throw early_end{};
  }

  /// A struct's field has its name from the struct.
  void scan_array(const std::string& owner, const std::optional<std::string>& field_name,
                  std::uint64_t limit, unsigned depth) {
    enum : std::uint8_t { struct_class = 2, first_number_class = 6, last_number_class = 15 };
    constexpr std::uint32_t complex_flag = 0x800;
    constexpr unsigned max_depth = 8;
    const element whole = next_element(limit);
    require(whole.type == mat_array_type, "expected an array");
    if (whole.size_bytes == 0) return;
    const std::string flags = next_bytes(whole.end);
    require(flags.size() == 8, "an array has no flags");
    const unsigned kind = static_cast<std::uint8_t>(flags[0]);
    const bool has_numbers = kind >= first_number_class && kind <= last_number_class &&
                             (load_little<std::uint32_t>(flags.data()) & complex_flag) == 0;
    const std::string sides = has_numbers || kind == struct_class ? next_bytes(whole.end) : "";
    if (sides.size() == 8) {
      mat_array array{.owner = owner,
                      .name = field_name.value_or(next_bytes(whole.end)),
                      .shape = {load_little<std::uint32_t>(sides.data()),
                                load_little<std::uint32_t>(&sides[4])},
                      .variable = variable_};
      if (has_numbers) {
        note_numbers(std::move(array), whole.end);
      } else if (array.shape[0] == 1 && array.shape[1] == 1 && depth < max_depth) {
        scan_fields(array.path(), whole.end, depth + 1);
      }
    }
    skip_to(whole.end);
  }

  void note_numbers(mat_array array, std::uint64_t limit) {
    constexpr std::size_t max_arrays = 10'000, max_path_bytes = 1024;
    const element values = next_element(limit);
    const std::optional<dtype> type = dtype_of_element(values.type);
    array.type = type.value_or(dtype::uint8);
    array.values_at = contents_->position_bytes();
    require(type && values.size_bytes % size_of(array.type) == 0 &&
                values.size_bytes / size_of(array.type) == array.shape[0] * array.shape[1],
            "an array's values do not fit its shape");
    require(array.path().size() <= max_path_bytes, "an array's name is too long");
    if (found_.size() == max_arrays) refuse(*contents_, "in a file of over 10,000 arrays");
    found_.push_back(std::move(array));
  }

  void scan_fields(const std::string& path, std::uint64_t limit, unsigned depth) {
    const std::string width_bytes = next_bytes(limit);
    require(width_bytes.size() == 4, "a struct does not give the width of its names");
    const std::size_t width = load_little<std::uint32_t>(width_bytes.data());
    const std::string names = next_bytes(limit);
    for (std::size_t at = 0; width > 0 && at < names.size(); at += width) {
      const std::string padded = names.substr(at, width);
      scan_array(path, padded.substr(0, padded.find('\0')), limit, depth);
    }
  }

  void require(bool is_valid, std::string_view why) const {
    if (!is_valid) fail_as_damaged(*contents_, contents_->position_bytes(), why);
  }

  mat_variable variable_;
  std::unique_ptr<input_file> contents_;
  std::vector<mat_array>& found_;
};

/// The arrays of a file, and the columns of events among them.
class mat_contents {
 public:
  explicit mat_contents(const input_file& file) : file_(file) {
    const std::uint64_t size = file.size_bytes().value_or(0);
    std::uint64_t at = mat_header_bytes;
    for (std::array<char, mat_tag_bytes> tag{}; file.read_at(at, tag) == tag.size();) {
      const std::uint64_t stored_bytes = load_little<std::uint32_t>(&tag[4]);
      const mat_variable variable =
          load_little<std::uint32_t>(tag.data()) == mat_compressed_type
              ? mat_variable{at + mat_tag_bytes, stored_bytes, true}
              : mat_variable{at, round_up(mat_tag_bytes + stored_bytes, mat_tag_bytes)};
      const std::uint64_t end = variable.offset + variable.size_bytes;
      try {
        variable_scan(file, variable, arrays_).run();
      } catch (const variable_scan::early_end&) {
        if (end <= size) fail_as_damaged(file, at, "the variable there ends too soon");
      }
      at = end;
    }
    is_cut_ = at != size;
  }

  bool is_cut() const { return is_cut_; }

  std::vector<column_file> columns(const io::open_options& options) const {
    const std::string path = options.stream.empty() ? path_of_events() : options.stream;
    const auto matrix = std::ranges::find(arrays_, path, &mat_array::path);
    if (matrix != arrays_.end()) return columns_of_matrix(*matrix, options.columns);
    const std::vector<const mat_array*> vectors = vectors_of(path);
    if (vectors.empty()) {
      fail<argument_error>(the_option("stream"), " is ", excerpt(path), "; the arrays of ",
                           file_.name(), " are ", listing());
    }
    const std::vector<std::string_view> names = names_of(vectors);
    std::vector<column_file> columns;
    for (const std::size_t index : options.columns.empty()
                                       ? indices_by_name(file_, names)
                                       : indices_by_option(file_, options.columns, names.size())) {
      const mat_array& array = *vectors[index];
      columns.push_back(column_of(array, 0, array.shape[0] * array.shape[1], 1));
    }
    return columns;
  }

 private:
  static std::vector<std::string_view> names_of(std::span<const mat_array* const> arrays) {
    std::vector<std::string_view> names;
    for (const mat_array* array : arrays) names.emplace_back(array->name);
    return names;
  }

  std::vector<const mat_array*> vectors_of(std::string_view owner) const {
    std::vector<const mat_array*> vectors;
    for (const mat_array& array : arrays_) {
      if (array.owner == owner && array.is_vector()) vectors.push_back(&array);
    }
    return vectors;
  }

  std::string listing() const {
    const auto shown = [](const mat_array& array) { return excerpt(array.path()); };
    return arrays_.empty() ? "none" : comma_list(arrays_, shown, max_listed);
  }

  /// Of a struct, of a matrix, or empty for variables that are columns.
  std::string path_of_events() const {
    std::set<std::string> owners;
    for (const mat_array& array : arrays_) owners.insert(array.owner);
    // An ATIS has its events in TD. EM has the same fields, but holds measurements of exposure.
    if (owners.contains("TD")) return "TD";
    owners.erase("EM");
    std::vector<std::string> paths;
    for (const std::string& owner : owners) {
      if (count_named_fields(names_of(vectors_of(owner))) == 4) paths.push_back(owner);
    }
    const bool has_named_columns = !paths.empty();
    for (const mat_array& array : arrays_) {
      if (has_named_columns || array.is_vector() || !event_axis_of(array.shape)) continue;
      paths.push_back(array.path());
    }
    if (paths.size() == 1) return paths[0];
    if (is_cut_) fail<data_error>(file_.name(), " was cut short before all columns of its events");
    if (paths.empty()) {
      fail<data_error>(file_.name(), ": found no events among its arrays, which are ", listing(),
                       "; name their struct with ", the_option("stream"),
                       ", and say what each field holds with ", the_option("columns"));
    }
    fail<data_error>(file_.name(), " has events in ", comma_list(paths, excerpt, max_listed),
                     "; choose one with ", the_option("stream"));
  }

  std::vector<column_file> columns_of_matrix(const mat_array& matrix,
                                             std::string_view option) const {
    const std::optional<unsigned> axis = event_axis_of(matrix.shape);
    if (!axis) {
      fail<data_error>(file_.name(), ": ", excerpt(matrix.path()), " has the shape (",
                       comma_list(matrix.shape), "); expected N x 4 or 4 x N numbers");
    }
    const std::uint64_t size = matrix.shape[*axis], num_lines = matrix.shape[1 - *axis];
    mat_array unnamed = matrix;
    unnamed.name.clear();  // The name of the whole says nothing of the unit of time.
    std::vector<column_file> lines;
    lines.reserve(num_lines);
    for (std::uint64_t i = 0; i < num_lines; ++i) {
      lines.push_back(*axis == 0 ? column_of(unnamed, i * size, size, 1)
                                 : column_of(unnamed, i, size, num_lines));
    }
    column_indices indices{0, 1, 2, 3};
    if (!option.empty()) {
      indices = indices_by_option(file_, option, num_lines);
    } else {
      std::vector<column_sample> samples(num_lines);
      std::ranges::transform(lines, samples.begin(), &column_file::first_values);
      indices = indices_by_value(file_, samples);
    }
    std::vector<column_file> columns;
    for (const std::size_t index : indices) columns.push_back(std::move(lines[index]));
    return columns;
  }

  /// `size` values from number `first` on, in steps of `step`.
  column_file column_of(const mat_array& array, std::uint64_t first, std::uint64_t size,
                        std::size_t step) const {
    const std::size_t value_bytes = size_of(array.type);
    return {open_variable(file_, array.variable, array.values_at + first * value_bytes),
            {.name = array.name, .type = array.type},
            size,
            step * value_bytes};
  }

  const input_file& file_;
  std::vector<mat_array> arrays_;
  bool is_cut_ = false;
};

class mat5_source final : public column_source {
 public:
  mat5_source(input_file& file, const mat_contents& contents, const io::open_options& options)
      : column_source(file, "mat", contents.columns(options), options),
        is_cut_(contents.is_cut()) {}

 private:
  void check_end(const column_file* short_column) override {
    column_source::check_end(short_column);
    if (short_column == nullptr && is_cut_) warn("the file was cut short after its events");
  }

  bool is_cut_;
};

}  // namespace

std::unique_ptr<event_source> open_matlab(input_file& file, const io::open_options& options) {
  const std::string_view header = file.peek(mat_header_bytes);
  if (header.size() < mat_header_bytes) fail_in_cut_header(file);
  if (header.substr(126, 2) != "IM") refuse(file, "a MATLAB file that is big-endian, or damaged");
  if (header[125] == 1) return std::make_unique<mat5_source>(file, mat_contents(file), options);

  io::open_options as_hdf5 = options;
  std::ranges::replace(as_hdf5.stream, '.', '/');
  if (!find_superblock(file, header)) fail_as_damaged(file, 512, "version 7.3 has HDF5 there");
  return open_hdf5(file, as_hdf5);
}

}  // namespace densefold::detail
