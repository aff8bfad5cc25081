// NumPy's .npy: records with named fields, or a plain array with a row or a column for each event.

#include <algorithm>

#include "io/read/formats.hpp"
#include "io/read/numpy/npy_array.hpp"
#include "io/read/tables/column_values.hpp"
#include "io/read/tables/table_source.hpp"

namespace densefold::detail {
namespace {

class npy_source final : public table_source {
 public:
  npy_source(input_file& file, const io::open_options& options) : table_source(file, "npy") {
    lay_out(npy_array(file));
    data_offset_ = file.position_bytes();
    if (is_by_column_ && !file.size_bytes()) {
      file.copy_to_file();
      file.seek(data_offset_);
    }
    choose_columns(options);
    choose_unit_and_polarities(options, columns_[indices_[t_field]], [this](event_field field) {
      return sample_of(load(columns_[indices_[field]], rows_ahead()));
    });
    find_record_format();
  }

  std::optional<stored_records> all_records() const override {
    const std::uint64_t size = file_.size_bytes().value_or(0);
    if (!record_format_ || size < data_offset_) return std::nullopt;
    const std::uint64_t count = std::min(num_rows_, (size - data_offset_) / row_bytes_);
    return stored_records{&file_, data_offset_, count, *record_format_};
  }

  std::optional<bookmark> mark() const override { return bookmark{row_}; }
  void resume(const bookmark& place) override {
    row_ = place.position;
    file_.seek(data_offset_ + row_ * row_bytes_);
  }

 private:
  void lay_out(const npy_array& array) {
    const std::vector<std::uint64_t>& shape = array.shape;
    is_structured_ = array.is_structured;
    if (is_structured_ && shape.size() == 1) {
      columns_ = array.fields;
      const bool has_our_times = array.is_our_own && !columns_.empty() && columns_[0].name == "t";
      if (has_our_times && !columns_[0].unit) columns_[0].unit = io::time_unit::us;
      num_rows_ = shape[0];
      row_bytes_ = array.item_bytes;
      return;
    }
    const std::optional<unsigned> event_axis = event_axis_of(shape);
    if (is_structured_ || !event_axis) {
      fail<data_error>(
          file_.name(), " holds an array of shape (", comma_list(shape),
          "); expected events: N records with the fields t, x, y and p, or N x 4 or 4 x N numbers");
    }
    const bool is_transposed = event_axis == 1;
    num_rows_ = shape[is_transposed ? 1 : 0];
    columns_.assign(shape[is_transposed ? 0 : 1], array.fields[0]);
    row_bytes_ = columns_.size() * array.item_bytes;
    if (num_rows_ > INT64_MAX / 2 / row_bytes_)
      fail_ahead(0, "the header claims ", num_rows_, " events");
    is_by_column_ = is_transposed != array.is_fortran_order;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      columns_[i].offset = i * array.item_bytes * (is_by_column_ ? num_rows_ : 1);
    }
  }

  void choose_columns(const io::open_options& options) {
    if (!options.columns.empty()) {
      indices_ = indices_by_option(file_, options.columns, columns_.size());
    } else if (is_structured_) {
      std::vector<std::string_view> names(columns_.size());
      std::ranges::transform(columns_, names.begin(), &npy_field::name);
      indices_ = indices_by_name(file_, names);
    } else if (const std::size_t count = rows_ahead(); count > 0) {
      std::vector<column_sample> samples(columns_.size());
      std::ranges::transform(columns_, samples.begin(), [&](const npy_field& column) {
        return sample_of(load(column, count));
      });
      indices_ = indices_by_value(file_, samples);
    }
    for (const std::size_t index : indices_) type_of(columns_[index]);  // It may throw.
  }

  void find_record_format() {
    record_format format{.record_bytes = row_bytes_, .scale = scale_, .polarities = polarities_};
    for (const event_field field : {t_field, x_field, y_field, p_field}) {
      const npy_field& column = columns_[indices_[field]];
      if (is_by_column_ || column.is_big_endian) return;
      format.fields[field] = {column.offset, type_of(column)};
    }
    record_format_ = format;
  }

  dtype type_of(const npy_field& column) const {
    if (column.type) return *column.type;
    fail<data_error>(file_.name(), ": ",
                     is_structured_ ? "the field " + excerpt(column.name) : "the array",
                     " is of the type ", excerpt(column.descr),
                     "; expected one integer, bool, float32 or float64 for each event");
  }

  /// How many whole events can be loaded now.
  std::size_t rows_ahead() {
    const std::size_t wanted = std::min<std::uint64_t>(num_rows_ - row_, event_block::capacity);
    if (!is_by_column_) return std::min(wanted, file_.peek(row_bytes_).size() / row_bytes_);
    const std::uint64_t size = file_.size_bytes().value_or(0);
    const std::uint64_t last_value_at =
        data_offset_ + columns_.back().offset + row_ * value_bytes();
    return size > last_value_at ? std::min(wanted, (size - last_value_at) / value_bytes()) : 0;
  }

  /// The size of one value, in a plain array.
  std::size_t value_bytes() const { return row_bytes_ / columns_.size(); }

  /// The file offset of the column's value `ahead` rows after the current one.
  std::uint64_t offset_of(const npy_field& column, std::size_t ahead) const {
    return data_offset_ + column.offset +
           (row_ + ahead) * (is_by_column_ ? value_bytes() : row_bytes_);
  }

  /// The column's next `count` values. They are valid until the next call.
  stored_values load(const npy_field& column, std::size_t count) {
    if (count == 0) return {};
    stored_values values{nullptr, row_bytes_, count, type_of(column)};
    if (is_by_column_) {
      scratch_.resize(count * value_bytes());
      if (file_.read_at(offset_of(column, 0), scratch_) < scratch_.size()) {
        fail<io_error>(file_.name(), ": ", file_shrank);
      }
      values.first = scratch_.data();
      values.stride = value_bytes();
    } else {
      values.first = file_.peek(0).data() + column.offset;
    }
    return column.is_big_endian ? from_big_endian(values, scratch_) : values;
  }

  void convert_columns(std::size_t count, event_block out) {
    for (const event_field field : {t_field, x_field, y_field, p_field}) {
      const npy_field& column = columns_[indices_[field]];
      if (const std::optional<bad_value> bad = convert(field, load(column, count), out)) {
        fail<data_error>(file_.name(), ", event ", row_ + bad->index, " (byte ",
                         offset_of(column, bad->index), "): ", field_letters[field], " = ",
                         bad->value, " ", describe(bad->fault));
      }
    }
  }

  std::size_t decode(event_block out) override {
    const std::size_t count = rows_ahead();
    if (count == 0) return end();
    if (!record_format_ ||
        !try_convert_records(file_.peek(0).substr(0, count * row_bytes_), *record_format_, out)) {
      convert_columns(count, out);
    }
    row_ += count;
    if (is_by_column_) {
      file_.seek(data_offset_ + row_ * row_bytes_);  // Only to report progress.
    } else {
      file_.consume(count * row_bytes_);
    }
    return count;
  }

  std::size_t end() {
    const std::uint64_t rest = file_.skip(UINT64_MAX);
    if (row_ < num_rows_) {
      warn(cut_after(row_, num_rows_));
    } else if (rest > 0) {
      warn(concat("ignored ", counted(rest, "byte"), " after the array"));
    }
    finish();
    return 0;
  }

  std::vector<npy_field> columns_;  ///< Offsets are those of the first row.
  column_indices indices_{0, 1, 2, 3};
  std::uint64_t data_offset_ = 0;
  std::uint64_t num_rows_ = 0;
  std::uint64_t row_ = 0;
  std::size_t row_bytes_ = 0;
  bool is_structured_ = false;
  bool is_by_column_ = false;  ///< Each column is stored whole before the next.
  std::optional<record_format> record_format_;
  std::vector<char> scratch_;
};

}  // namespace

std::unique_ptr<event_source> open_npy(input_file& file, const io::open_options& options) {
  return std::make_unique<npy_source>(file, options);
}

}  // namespace densefold::detail
