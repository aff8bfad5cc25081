#include "io/read/tables/column_source.hpp"

#include <algorithm>

#include "base/types.hpp"

namespace densefold::detail {

column_file::column_file(std::unique_ptr<input_file> file, stored_field field, std::uint64_t size,
                         std::size_t stride)
    : file_(std::move(file)), field_(std::move(field)), size_(size), stride_(stride) {
  file_->forget_start();
}

std::optional<column_file> column_file::from_npy(std::unique_ptr<input_file> file,
                                                 std::string name) {
  const npy_array array(*file);
  const auto is_long = [](std::uint64_t side) { return side != 1; };
  if (array.is_structured || !array.fields[0].type ||
      std::ranges::count_if(array.shape, is_long) > 1) {
    return std::nullopt;
  }
  stored_field field = static_cast<const stored_field&>(array.fields[0]);
  field.name = std::move(name);
  const auto side = std::ranges::find_if(array.shape, is_long);
  return column_file(std::move(file), std::move(field), side == array.shape.end() ? 1 : *side,
                     array.item_bytes);
}

std::size_t column_file::fetch(std::size_t count) {
  count = std::min<std::uint64_t>(count, size_ - row_);
  const std::size_t gap = stride_ - size_of(field_.type.value_or(dtype::uint8));
  return std::min(count, (file_->peek(count * stride_).size() + gap) / stride_);
}

stored_values column_file::peek(std::size_t count) {
  count = fetch(count);
  const stored_values values{file_->peek(0).data(), stride_, count,
                             field_.type.value_or(dtype::uint8)};
  return field_.is_big_endian ? from_big_endian(values, scratch_) : values;
}

void column_file::consume(std::size_t count) {
  file_->skip(count * stride_);
  row_ += count;
}

void column_file::go_to(std::uint64_t row) {
  file_->seek(first_offset_ + row * stride_);
  row_ = row;
}

column_source::column_source(input_file& file, std::string_view format,
                             std::vector<column_file> columns, const io::open_options& options)
    : table_source(file, format), columns_(std::move(columns)), threads_(options.threads) {
  for (const column_file& column : columns_) {
    if (column.size() == num_rows()) continue;
    fail<data_error>(file.name(), ": ", excerpt(column.field().name), " has ",
                     counted(column.size(), "value"), ", but there are ",
                     counted(num_rows(), "time"));
  }
  choose_unit_and_polarities(options, columns_[t_field].field(),
                             [this](event_field field) { return columns_[field].first_values(); });
}

std::optional<bookmark> column_source::mark() const {
  return is_one_piece() ? std::nullopt : std::optional(bookmark{row_});
}

void column_source::resume(const bookmark& place) {
  row_ = place.position;
  for (column_file& column : columns_) column.go_to(row_);
}

void column_source::check_end(const column_file* short_column) {
  if (short_column != nullptr) warn(cut_after(row_, num_rows()));
}

std::size_t column_source::decode(event_block out) {
  // Enough rows to be worth the threads that decompress them, and few enough for their caches.
  constexpr std::size_t fetched_rows = 8 * event_block::capacity;
  if (is_one_piece() && row_ % fetched_rows == 0 && num_rows() - row_ > event_block::capacity) {
    if (!workers_) workers_.emplace(threads_);
    workers_->run(columns_.size(), [&](std::size_t field, std::size_t /*worker*/) {
      columns_[field].fetch(fetched_rows);
    });
  }

  const auto rows_ahead = [](column_file& column) { return column.fetch(event_block::capacity); };
  column_file& shortest = *std::ranges::min_element(columns_, {}, rows_ahead);
  const std::size_t count = rows_ahead(shortest);
  if (count == 0) {
    check_end(row_ < num_rows() ? &shortest : nullptr);
    finish();
    return 0;
  }
  for (const event_field field : {t_field, x_field, y_field, p_field}) {
    column_file& column = columns_[field];
    if (const std::optional<bad_value> bad = convert(field, column.peek(count), out)) {
      fail<data_error>(column.file().name(), ", event ", row_ + bad->index, ": ",
                       field_letters[field], " = ", bad->value, " ", describe(bad->fault));
    }
    column.consume(count);
  }
  row_ += count;
  file_.show_progress(row_, num_rows());
  return count;
}

}  // namespace densefold::detail
