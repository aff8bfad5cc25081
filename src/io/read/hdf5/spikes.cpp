// The Spiking Heidelberg data sets. Each row of spikes/times and of spikes/units is a list of its
// own length, and together they are one sample. A unit becomes x; y is 0, and every spike is ON.

#include "io/read/hdf5/spikes.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/text.hpp"
#include "base/types.hpp"
#include "io/read/hdf5/column.hpp"
#include "io/read/hdf5/format/trees_and_heaps.hpp"
#include "io/read/tables/table_source.hpp"

namespace densefold::detail {
namespace {

float from_half(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float size = exponent == 31 ? NAN
                     : exponent == 0
                         ? std::ldexp(static_cast<float>(fraction), -24)
                         : std::ldexp(static_cast<float>(1024 + fraction), exponent - 25);
  return bits >> 15 != 0 ? -size : size;
}

/// One row of a dataset of lists.
class stored_list {
 public:
  stored_list(hdf5_dataset lists, std::uint64_t row) {
    const hdf5_file& file = lists.node.file();
    const stored_field item = lists.type.item;
    const bool has_halves = lists.type.has_halves;
    type_ = has_halves ? dtype::uint16 : lists.number_type_of(item);
    if (lists.type.size_bytes != 16) refuse(file.input(), "HDF5 with lists and short addresses");

    // A row is a record of a length, and of where in the global heap the items are.
    lists.type.fields = {{.offset = 0, .type = dtype::uint32},
                         {.offset = 4, .type = dtype::int64},
                         {.offset = 12, .type = dtype::uint32}};
    const auto records = std::make_shared<const hdf5_dataset>(std::move(lists));
    const auto field = [&](std::size_t i) { return integer_lookup(hdf5_column(records, i))[row]; };
    const std::string stored =
        read_global_object(file, field(1), field(2), field(0) * size_of(type_));
    bytes_.assign(stored.begin(), stored.end());
    if (item.is_big_endian) from_big_endian(values(0, size()), bytes_);
    if (has_halves) widen_halves();
  }

  std::size_t size() const { return bytes_.size() / size_of(type_); }
  stored_values values(std::size_t first, std::size_t count) const {
    return {bytes_.data() + first * size_of(type_), size_of(type_), count, type_};
  }

 private:
  void widen_halves() {
    std::vector<char> wide(2 * bytes_.size());
    for (std::size_t i = 0; i < size(); ++i) {
      const float value = from_half(load_little<std::uint16_t>(&bytes_[2 * i]));
      std::memcpy(&wide[4 * i], &value, sizeof value);
    }
    bytes_ = std::move(wide);
    type_ = dtype::float32;
  }

  dtype type_;
  std::vector<char> bytes_;
};

class spikes_source final : public table_source {
 public:
  spikes_source(input_file& file, const stored_list& times, const stored_list& units,
                const io::open_options& options)
      : table_source(file, "hdf5"), times_(times.size()), units_(units.size()) {
    if (units.size() != times.size()) {
      fail<data_error>(file.name(), ": the sample has ", counted(times.size(), "time"), " and ",
                       counted(units.size(), "unit"));
    }
    const time_scale scale{options.time_unit.value_or(io::time_unit::s)};
    std::optional<bad_value> bad =
        convert_times(times.values(0, times.size()), scale, times_.data());
    if (!bad) bad = convert_coordinates(units.values(0, units.size()), units_.data(), outliers_);
    if (bad) {
      fail<data_error>(file.name(), ", spike ", bad->index, ": ", bad->value, " ",
                       describe(bad->fault));
    }
    // The file does not say it, but SHD and SSC have the same cochlea.
    constexpr int num_channels = 700;
    if (!options.sensor && std::ranges::all_of(units_, [](int x) { return x < num_channels; })) {
      sensor_ = {num_channels, 1};
    }
  }

  bool is_one_piece() const override { return true; }

 private:
  std::size_t decode(event_block out) override {
    const std::size_t count = std::min(times_.size() - row_, event_block::capacity);
    for (std::size_t i = 0; i < count; ++i, ++row_) out.set(i, times_[row_], units_[row_], 0, 1);
    file_.show_progress(row_, times_.size());
    if (count == 0) finish();
    return count;
  }

  std::vector<std::int64_t> times_;
  std::vector<std::uint16_t> units_;
  std::size_t row_ = 0;
};

std::optional<hdf5_dataset> lists_at(const hdf5_node& root, std::string_view path) {
  const std::optional<hdf5_node> node = root.find(path);
  if (!node || !node->is_dataset()) return std::nullopt;
  hdf5_dataset dataset(*node);
  if (dataset.type.category != hdf5_type::kind::list || dataset.space.shape.size() != 1) return {};
  return dataset;
}

std::uint64_t chosen_sample(const input_file& file, std::uint64_t count, std::string_view stream) {
  if (count == 0) fail<data_error>(file.name(), " has no samples");
  if (stream.empty() && count == 1) return 0;
  if (stream.empty()) {
    fail<data_error>(file.name(), " has ", counted(count, "sample"), "; choose one from 0 to ",
                     count - 1, " with ", the_option("stream"));
  }
  const std::uint64_t sample = integer_in<std::uint64_t>(stream).value_or(count);
  if (sample >= count) {
    fail<argument_error>(the_option("stream"), " is ", excerpt(stream), "; the samples of ",
                         file.name(), " are 0 to ", count - 1);
  }
  return sample;
}

}  // namespace

std::unique_ptr<event_source> open_spikes(input_file& file, const hdf5_node& root,
                                          const io::open_options& options) {
  const std::optional<hdf5_dataset> times = lists_at(root, "spikes/times");
  const std::optional<hdf5_dataset> units = times ? lists_at(root, "spikes/units") : std::nullopt;
  if (!times || !units) return nullptr;
  const std::uint64_t row =
      chosen_sample(file, std::min(times->space.shape[0], units->space.shape[0]), options.stream);
  return std::make_unique<spikes_source>(file, stored_list(*times, row), stored_list(*units, row),
                                         options);
}

}  // namespace densefold::detail
