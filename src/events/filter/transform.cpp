#include "densefold/events/transform.hpp"

#include <numeric>

#include "base/errors.hpp"
#include "dispatch/operations/accumulate.hpp"
#include "events/filter/transform.hpp"

namespace densefold {
namespace detail {

const transform_tables& transform_tables::of(const events::transform& transform) {
  static const transform_tables none{};
  return transform.tables_ ? *transform.tables_ : none;
}

events::transform transform_tables::wrap(transform_tables tables) {
  events::transform result;
  result.tables_ = std::make_shared<const transform_tables>(std::move(tables));
  return result;
}

events::transform transform_tables::dropping_first(std::span<const events::pixel> pixels,
                                                   events::sensor_size sensor,
                                                   const events::transform& steps) {
  const events::transform dropping = events::transform(sensor).drop(pixels);
  transform_tables both = of(dropping);
  const transform_tables& later = of(steps);
  both.remap.flips_polarity = later.remap.flips_polarity;
  if (later.remap.has_table()) both.remap.size = later.remap.size;
  // A table has each column's and row's new place, and then any mask of the sensor's own pixels.
  for (std::int32_t i = 0; i < std::ssize(later.table); ++i) {
    both.table[i] =
        i < sensor.width + sensor.height ? later.table[i] : both.table[i] & later.table[i];
  }
  return wrap(std::move(both));
}

namespace {

bool is_allowed_size(events::sensor_size size) {
  const auto [width, height] = size;
  return width >= 1 && width <= max_sensor_side && height >= 1 && height <= max_sensor_side &&
         std::int64_t{width} * height <= max_sensor_pixels;
}

[[noreturn]] void refuse_size(const message& opening, events::sensor_size size) {
  const message said = compose(opening, size.width, "x", size.height);
  if (size.width < 1 || size.height < 1) fail<argument_error>(said, "; expected at least 1x1");
  fail<limit_error>(said, "; the fixed limits are ", max_sensor_side, " on a side and 2^26 pixels");
}

/// For the size that a step would leave.
void validate_picture(std::string_view step, events::sensor_size size) {
  if (!is_allowed_size(size)) refuse_size(compose(step, ": the picture would be "), size);
}

}  // namespace

void validate(std::string_view call, events::sensor_size sensor) {
  if (is_allowed_size(sensor)) return;
  refuse_size(compose(during(call), option("sensor", "the sensor"), " is "), sensor);
}

events::sensor_size sensor_for(std::string_view call, events::sensor_size given,
                               const events::transform& transform) {
  const events::sensor_size taken = transform.input_size();
  if (taken.width != 0 && given == events::sensor_size{}) return taken;
  validate(call, given);
  if (taken.width != 0 && taken != given) {
    fail<argument_error>(during(call), option("sensor", "the sensor"), " is ", given.width, "x",
                         given.height, ", but the transform was made for ", taken.width, "x",
                         taken.height);
  }
  return given;
}

namespace {

/// A copy of the tables of `so_far`, for the next step to change.
transform_tables tables_before(std::string_view step, const events::transform& so_far) {
  const transform_tables& tables = transform_tables::of(so_far);
  if (tables.sensor.width == 0) {
    fail<argument_error>(step, ": the transform has no sensor; start from transform(sensor)");
  }
  return tables;
}

/// As `tables_before`, but starts an identity table of columns and rows if there is none yet.
transform_tables pixel_tables_before(std::string_view step, const events::transform& so_far) {
  transform_tables tables = tables_before(step, so_far);
  if (tables.remap.has_table()) return tables;
  tables.remap.size = tables.sensor;
  tables.table.resize(tables.sensor.width + tables.sensor.height);
  const auto rows = tables.table.begin() + tables.sensor.width;
  std::iota(tables.table.begin(), rows, 0);
  std::iota(rows, tables.table.end(), 0);
  return tables;
}

/// Adds a step that moves each column and row. Pixels that land outside `size` are dropped.
template <class MoveX, class MoveY>
events::transform with_pixels_moved(std::string_view step, const events::transform& so_far,
                                    events::sensor_size size, MoveX move_x, MoveY move_y) {
  transform_tables tables = pixel_tables_before(step, so_far);
  validate_picture(step, size);
  const auto move_all = [](std::span<std::int32_t> entries, std::int32_t side, const auto& move) {
    for (std::int32_t& entry : entries) {
      const std::int64_t to = entry < 0 ? -1 : move(std::int64_t{entry});
      entry = to >= 0 && to < side ? static_cast<std::int32_t>(to) : -1;
    }
  };
  const std::span table(tables.table);
  move_all(table.first(tables.sensor.width), size.width, move_x);
  move_all(table.subspan(tables.sensor.width, tables.sensor.height), size.height, move_y);
  tables.remap.size = size;
  return transform_tables::wrap(std::move(tables));
}

auto scaled_by(double factor) {
  return
      [=](std::int64_t at) { return static_cast<std::int64_t>(static_cast<double>(at) * factor); };
}

events::transform with_factors(std::string_view step, const events::transform& so_far,
                               double x_factor, double y_factor, double most) {
  if (!(x_factor > 0 && x_factor <= most && y_factor > 0 && y_factor <= most)) {
    fail<argument_error>(step, ": the factors are ", x_factor, " and ", y_factor,
                         "; expected above 0 and at most ", most);
  }
  const auto side_after = [](std::int32_t side, double factor) {
    return static_cast<std::int32_t>(scaled_by(factor)(side - 1) + 1);
  };
  const auto [width, height] = so_far.output_size();
  return with_pixels_moved(step, so_far,
                           {side_after(width, x_factor), side_after(height, y_factor)},
                           scaled_by(x_factor), scaled_by(y_factor));
}

events::transform with_size(std::string_view step, const events::transform& so_far,
                            events::sensor_size size) {
  const auto [width, height] = so_far.output_size();
  return with_pixels_moved(step, so_far, size, scaled_by(static_cast<double>(size.width) / width),
                           scaled_by(static_cast<double>(size.height) / height));
}

constexpr auto unmoved = [](std::int64_t at) { return at; };

auto mirrored_in(std::int32_t side) {
  return [=](std::int64_t at) { return side - 1 - at; };
}

}  // namespace
}  // namespace detail

namespace events {

using namespace densefold::detail;

transform::transform(sensor_size sensor) {
  validate("transform", sensor);
  *this = transform_tables::wrap({sensor, {}, {}});
}

sensor_size transform::input_size() const { return transform_tables::of(*this).sensor; }

sensor_size transform::output_size() const {
  return transform_tables::of(*this).remap.size_from(input_size());
}

transform transform::crop(pixel corner, sensor_size size) const {
  return with_pixels_moved(
      "crop", *this, size, [=](std::int64_t x) { return x - corner.x; },
      [=](std::int64_t y) { return y - corner.y; });
}

transform transform::center_crop(sensor_size size) const {
  validate_picture("center_crop", size);
  const auto [width, height] = output_size();
  return crop({(width - size.width) >> 1, (height - size.height) >> 1}, size);
}

transform transform::downsample(double x_factor, double y_factor) const {
  return with_factors("downsample", *this, x_factor, y_factor, 1);
}

transform transform::downsample(sensor_size size) const {
  const auto [width, height] = output_size();
  if (width != 0 && (size.width > width || size.height > height)) {
    fail<argument_error>("downsample: ", size.width, "x", size.height, " is larger than ", width,
                         "x", height, ", and would have pixels that no event can reach");
  }
  return with_size("downsample", *this, size);
}

transform transform::scale(double x_factor, double y_factor) const {
  return with_factors("scale", *this, x_factor, y_factor, 1024);
}

transform transform::scale(sensor_size size) const { return with_size("scale", *this, size); }

transform transform::halve() const {
  const auto if_odd = [](std::int64_t at) { return at % 2 == 1 ? at / 2 : -1; };
  const auto [width, height] = output_size();
  return with_pixels_moved("halve", *this, {width / 2, height / 2}, if_odd, if_odd);
}

transform transform::flip_left_right() const {
  const sensor_size size = output_size();
  return with_pixels_moved("flip_left_right", *this, size, mirrored_in(size.width), unmoved);
}

transform transform::flip_up_down() const {
  const sensor_size size = output_size();
  return with_pixels_moved("flip_up_down", *this, size, unmoved, mirrored_in(size.height));
}

transform transform::flip_polarity() const {
  transform_tables tables = tables_before("flip_polarity", *this);
  tables.remap.flips_polarity = !tables.remap.flips_polarity;
  return transform_tables::wrap(std::move(tables));
}

transform transform::drop(std::span<const pixel> pixels) const {
  const sensor_size size = output_size();
  std::vector<std::uint8_t> is_kept(static_cast<std::size_t>(size.width) * size.height, 1);
  for (const auto [x, y] : pixels) {
    if (is_inside(size, x, y)) is_kept[y * size.width + x] = 0;
  }
  return mask(is_kept);
}

// `is_kept` is indexed by output pixel and the table's mask by sensor pixel, so it is mapped back.
transform transform::mask(std::span<const std::uint8_t> is_kept) const {
  transform_tables tables = pixel_tables_before("mask", *this);
  const auto [width, height] = output_size();
  if (is_kept.size() != static_cast<std::size_t>(width) * height) {
    fail<argument_error>("mask: it has ", is_kept.size(), " values, but the picture is ", width,
                         "x", height);
  }
  const sensor_size sensor = tables.sensor;
  const pixel_mover so_far{sensor, tables.remap, tables.table.data()};
  std::vector<std::uint32_t> words((sensor.width * sensor.height + 31) / 32);
  for (std::int32_t y = 0, bit = 0; y < sensor.height; ++y) {
    for (std::int32_t x = 0; x < sensor.width; ++x, ++bit) {
      const std::uint32_t at = so_far.index_of(x, y);
      if (at != no_cell && is_kept[at] != 0) words[bit / 32] |= 1U << bit % 32;
    }
  }
  tables.table.resize(sensor.width + sensor.height);
  tables.table.insert(tables.table.end(), words.begin(), words.end());
  tables.remap.has_mask = true;
  return transform_tables::wrap(std::move(tables));
}

}  // namespace events
}  // namespace densefold
