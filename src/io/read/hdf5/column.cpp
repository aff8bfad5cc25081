#include "io/read/hdf5/column.hpp"

#include <algorithm>

#include "io/read/diagnostics.hpp"
#include "io/read/hdf5/filters.hpp"

namespace densefold::detail {
namespace {

bool is_ecf(const hdf5_dataset& dataset) {
  return !dataset.filters.empty() && dataset.filters[0].id == filter_id::ecf;
}

/// An ECF dataset declares records of 16 bytes, whose fields are at these offsets.
enum ecf_offset : std::size_t { ecf_x = 0, ecf_y = 2, ecf_p = 4, ecf_t = 8 };

bool is_field_of_ecf(const hdf5_dataset& dataset, std::size_t offset, dtype type) {
  const bool is_short = offset == ecf_x || offset == ecf_y || offset == ecf_p;
  return dataset.space.shape.size() == 1 && dataset.type.size_bytes == 16 &&
         (is_short ? size_of(type) == 2 : offset == ecf_t && type == dtype::int64);
}

stored_values ecf_values(const ecf_events& events, std::size_t offset, std::size_t count) {
  const auto array = [count]<class T>(const T* values) {
    return stored_values{reinterpret_cast<const char*>(values), sizeof(T), count, dtype_of<T>()};
  };
  if (offset == ecf_t) return array(events.t);
  return offset == ecf_p ? array(events.p) : array(offset == ecf_x ? events.x : events.y);
}

}  // namespace

hdf5_column::hdf5_column(std::shared_ptr<const hdf5_dataset> dataset, std::size_t field,
                         unsigned row_axis, std::uint64_t line)
    : dataset_(std::move(dataset)),
      field_(field),
      row_axis_(row_axis),
      line_(line),
      type_(dataset_->number_type_of(dataset_->type.fields.at(field))) {
  dataset_->require_readable();
  if (is_ecf(*dataset_) && !is_field_of_ecf(*dataset_, this->field().offset, type_)) {
    fail<data_error>(file().input().name(), ": ", dataset_->node.path(),
                     " is compressed with ECF, but its records are not Prophesee's");
  }
  std::ranges::copy(dataset_->space.shape, shape_.begin());
  choose_chunk_shape();
}

void hdf5_column::choose_chunk_shape() {
  const auto bytes_of = [this](const coordinates& shape) {
    return static_cast<double>(shape[0]) * static_cast<double>(shape[1]) *
           static_cast<double>(dataset_->type.size_bytes);
  };
  if (const auto& chunks = dataset_->chunks) {
    std::ranges::copy(chunks->chunk_shape(), chunk_shape_.begin());
  } else {
    constexpr std::size_t piece_bytes = std::size_t{256} << 10, piece_rows = std::size_t{1} << 15;
    if (row_axis_ == 0) chunk_shape_[1] = shape_[1];
    const double rows_that_fit = piece_bytes / std::max(bytes_of(chunk_shape_), 1.0);
    chunk_shape_[row_axis_] =
        static_cast<std::uint64_t>(std::clamp<double>(rows_that_fit, 1, piece_rows));
  }
  const std::string& name = file().input().name();
  if (bytes_of(shape_) > 0x1p60 || bytes_of(chunk_shape_) == 0) {
    fail<data_error>(name, " is damaged: ", dataset_->node.path(), " has an impossible shape");
  }
  if (rows_per_chunk() > max_chunk_rows) {
    fail<limit_error>(name, ": a chunk of ", dataset_->node.path(), " has ", rows_per_chunk(),
                      " rows; the limit is ", max_chunk_rows,
                      ". Make them smaller, as h5repack can");
  }
}

std::string_view hdf5_column::name() const {
  return dataset_->has_records() ? field().name : dataset_->node.name();
}

std::size_t hdf5_column::chunk_bytes() const {
  return chunk_shape_[0] * chunk_shape_[1] * dataset_->type.size_bytes;
}

bool hdf5_column::shares_chunks_with(const hdf5_column& other) const {
  return dataset_ == other.dataset_ && corner_of({}) == other.corner_of({});
}

std::optional<stored_records> hdf5_column::records() const {
  const std::uint64_t offset = dataset_->contiguous_offset.value_or(no_address);
  const std::uint64_t file_bytes = file().input().size_bytes().value_or(0);
  if (row_axis_ != 0 || field().is_big_endian || offset > file_bytes) return std::nullopt;
  const std::size_t record_bytes = shape_[1] * dataset_->type.size_bytes;
  const std::uint64_t count = std::min(rows(), (file_bytes - offset) / record_bytes);
  return stored_records{&file().input(), offset, count, {record_bytes}};
}

record_format::field hdf5_column::record_field() const {
  return {line_ * dataset_->type.size_bytes + field().offset, type_};
}

hdf5_column::coordinates hdf5_column::corner_of(const loaded_chunk& chunk) const {
  coordinates corner{};
  corner[row_axis_] = chunk.first_row;
  corner[1 - row_axis_] = line_ - line_ % chunk_shape_[1 - row_axis_];
  return corner;
}

loaded_chunk hdf5_column::load(std::uint64_t row, chunk_scratch& scratch,
                               bool wants_only_times) const {
  loaded_chunk chunk{.first_row = row - row % rows_per_chunk()};
  chunk.rows = std::min(rows_per_chunk(), rows() - chunk.first_row);
  try {
    if (const auto& chunks = dataset_->chunks) {
      load_chunked(*chunks, chunk, scratch, wants_only_times);
    } else {
      const coordinates corner = corner_of(chunk);
      const std::uint64_t start = (corner[0] * shape_[1] + corner[1]) * dataset_->type.size_bytes;
      const std::size_t size = chunk_bytes() / rows_per_chunk() * chunk.rows;
      load_plain({dataset_->contiguous_offset.value_or(0) + start, size}, chunk, scratch);
    }
  } catch (const truncation_error&) {
    chunk.rows = 0;
  } catch (const damaged_chunk& damage) {
    fail_as_damaged(file().input(), chunk.file_offset, "the chunk of ", dataset_->node.path(),
                    " from row ", chunk.first_row, " ", damage.what());
  }
  return chunk;
}

void hdf5_column::load_plain(stored_chunk location, loaded_chunk& chunk,
                             chunk_scratch& scratch) const {
  chunk.file_offset = location.file_offset;
  const std::span<char> bytes = scratch.stored.take(location.size_bytes);
  const bool is_inside = location.file_offset < file().input().size_bytes();
  const std::size_t size = is_inside ? file().input().read_at(location.file_offset, bytes) : 0;
  chunk.elements = bytes.data();
  if (size == bytes.size()) return;
  if (!file().is_cut() && location.file_offset + bytes.size() > file().input().size_bytes()) {
    fail<damaged_chunk>("lies past the end of the file");
  }
  const bool has_whole_rows = row_axis_ == 0 || chunk_shape_[0] == 1;
  chunk.rows = has_whole_rows ? std::min(chunk.rows, size / (chunk_bytes() / rows_per_chunk())) : 0;
}

void hdf5_column::load_chunked(const chunk_index& chunks, loaded_chunk& chunk,
                               chunk_scratch& scratch, bool wants_only_times) const {
  const coordinates corner = corner_of(chunk);
  const std::optional<stored_chunk> location =
      chunks.locate(std::span(corner).first(dataset_->space.shape.size()), scratch.index_blocks);
  if (!location) {
    fail<data_error>(file().input().name(), " is damaged: the chunk of ", dataset_->node.path(),
                     " from row ", chunk.first_row, " is lost, or was never written");
  }
  if (dataset_->filters.empty() && location->size_bytes == chunk_bytes()) {
    load_plain(*location, chunk, scratch);
    return;
  }

  chunk.file_offset = location->file_offset;
  const std::optional<std::string_view> stored = dataset_->read_stored(*location, scratch.stored);
  if (!stored) {
    chunk.rows = 0;
    return;
  }
  if (!is_ecf(*dataset_) || (location->skipped_filters & 1) != 0) {
    chunk.elements = undo_filters(dataset_->filters, location->skipped_filters, *stored,
                                  chunk_bytes(), scratch.unfiltered)
                         .data();
    return;
  }
  if (!scratch.ecf) scratch.ecf = std::make_unique_for_overwrite<ecf_events>();
  decode_ecf(*stored, wants_only_times, *scratch.ecf);
  if (scratch.ecf->count < chunk.rows) {
    fail<damaged_chunk>("holds ", counted(scratch.ecf->count, "event"), ", not ", chunk.rows);
  }
}

stored_values hdf5_column::values_in(const loaded_chunk& chunk, chunk_scratch& scratch) const {
  if (chunk.rows == 0) return {};
  if (chunk.elements == nullptr) return ecf_values(*scratch.ecf, field().offset, chunk.rows);
  const coordinates strides{chunk_shape_[1] * dataset_->type.size_bytes, dataset_->type.size_bytes};
  const std::size_t to_line = line_ % chunk_shape_[1 - row_axis_] * strides[1 - row_axis_];
  const stored_values values{chunk.elements + to_line + field().offset, strides[row_axis_],
                             chunk.rows, type_};
  return field().is_big_endian ? from_big_endian(values, scratch.little_endian) : values;
}

void hdf5_column::fail_at(const loaded_chunk& chunk, const bad_value& bad) const {
  fail<data_error>(file().input().name(), ", row ", chunk.first_row + bad.index, " of ",
                   dataset_->node.path(), " (in the chunk at byte ", chunk.file_offset,
                   "): ", dataset_->has_records() ? field().name + " = " : "", bad.value, " ",
                   describe(bad.fault));
}

std::optional<bad_value> integer_lookup::load(std::uint64_t row) {
  chunk_ = column_.load(row, scratch_);
  if (row - chunk_.first_row >= chunk_.rows) {
    values_.clear();
    const hdf5_node& node = column_.dataset().node;
    fail<truncation_error>(node.file().input().name(), " was cut short before row ", row, " of ",
                           node.path());
  }
  values_.resize(chunk_.rows);
  const auto bad = convert_whole_numbers(column_.values_in(chunk_, scratch_), values_.data());
  if (bad) values_.clear();
  return bad;
}

}  // namespace densefold::detail
