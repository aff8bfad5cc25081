// What tonic, RVT, E2VID, DSEC and TORE themselves gave. A defect that trained models have seen is
// reproduced. Where it is one that nobody can depend on, we give the right answer.

#include <cmath>
#include <fstream>
#include <iterator>
#include <nlohmann/json.hpp>
#include <set>
#include <string>

#include "events/oracle.hpp"
#include "events/streams.hpp"
#include "support/backends.hpp"
#include "support/data.hpp"

namespace densefold::test {
namespace {

using namespace events;
using nlohmann::json;

/// The values of a version 1 .npy file whose type is known.
template <class T>
std::vector<T> read_npy(const std::string& name) {
  std::ifstream file(data_path("representations") / name, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  const std::size_t start = bytes.find('\n', 10) + 1;
  std::vector<T> result((bytes.size() - start) / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(result.data()), result.size() * sizeof(T), start);
  return result;
}

stream read_events(const std::string& name) {
  const std::vector<event> rows = read_npy<event>(name);
  return {rows.begin(), rows.end()};
}

struct peer_case {
  explicit peer_case(const json& entry)
      : entry(entry),
        op(entry["op"]),
        defect(entry["peer_bug"].is_null() ? "" : entry["peer_bug"]),
        params(entry["params"]),
        input(read_events(entry["input"])),
        ends_us(params.value(op == "tore" ? "sample_times" : "window_ends", json::array())
                    .get<std::vector<std::int64_t>>()) {
    if (has("rectify_map")) rectify_map = read_npy<float>(params["rectify_map"]);
  }

  bool has(const char* name) const { return params.contains(name) && !params[name].is_null(); }
  bool gives_events() const { return entry["dtype"] == "int64"; }

  template <class T>
  std::optional<T> optional(const char* name) const {
    return has(name) ? std::optional(params[name].get<T>()) : std::nullopt;
  }

  /// One number stands for both.
  template <class T>
  std::pair<T, T> pair(const char* name) const {
    const json& given = params[name];
    return {given.is_array() ? given[0] : given, given.is_array() ? given[1] : given};
  }

  sensor_size size(const char* name) const {
    const auto [width, height] = pair<std::int32_t>(name);
    return {width, height};
  }

  sensor_size sensor(context& ctx) const {
    if (has("width")) return {params["width"], params["height"]};
    return has("sensor_size") ? size("sensor_size") : bounding_sensor(ctx, as_given());
  }

  /// A narrower type reads the low bytes of a little-endian column.
  view as_given() const {
    view events = input;
    if (params.value("no_y", false)) events.y = {};
    if (params.value("p_dtype", "") == "bool") events.p.dtype = dtype::boolean;
    if (params.value("xy_dtype", "") == "uint16") events.x.dtype = events.y.dtype = dtype::uint16;
    return events;
  }

  const json& entry;
  std::string op;
  std::string defect;
  json params;
  stream input;
  std::vector<std::int64_t> ends_us;
  std::vector<float> rectify_map;
};

representation rvt_options_for(const peer_case& given, sensor_size sensor) {
  const json& params = given.params;
  const windowing windows{
      .duration_us = 1000 * params.value("window_ms", 0),
      .count = params.value("window_events", 0),
      .ends_us = given.ends_us.empty() ? std::nullopt : std::optional(std::span(given.ends_us))};
  const transform halved =
      params.value("downsample_by_2", false) ? transform(sensor).halve() : transform();
  const auto cutoff = given.optional<std::int32_t>("count_cutoff");
  if (params.value("representation", given.op).ends_with("mixed_density")) {
    return density_options{.sensor = sensor,
                           .bins = params["bins"],
                           .cutoff = cutoff,
                           .windows = windows,
                           .transform = halved,
                           .convention = convention::rvt};
  }
  return histogram_options{.sensor = sensor,
                           .bins = params["bins"],
                           .cutoff = cutoff.value_or(255),
                           .wraps = given.optional<bool>("fastmode"),
                           .windows = windows,
                           .transform = halved,
                           .convention = convention::rvt};
}

representation options_for(const peer_case& given, sensor_size sensor) {
  const json& params = given.params;
  if (given.op.starts_with("rvt_")) return rvt_options_for(given, sensor);
  if (given.op == "e2vid_voxel_grid" || given.op == "dsec_voxel_grid") {
    return voxel_options{
        .sensor = sensor,
        .bins = params["bins"],
        .normalize = params.value("normalize", false),
        .rectify_map = given.rectify_map,
        .convention = given.op.starts_with("dsec") ? convention::dsec : convention::e2vid};
  }
  if (given.op == "tore") {
    return tore_options{.sensor = sensor, .depth = params["k"], .times_us = given.ends_us};
  }
  if (given.op == "to_voxel_grid") {
    return voxel_options{
        .sensor = sensor, .bins = params["n_time_bins"], .convention = convention::tonic};
  }
  if (given.op == "to_timesurface") {
    return surface_options{.sensor = sensor,
                           .window_us = params["dt"],
                           .tau_us = params["tau"],
                           .overlap = params.value("overlap", 0.0),
                           .keep_partial = given.optional<bool>("include_incomplete"),
                           .convention = convention::tonic};
  }
  if (given.op == "to_bina_rep") {
    return bina_rep_options{.sensor = sensor,
                            .frames = params["n_frames"],
                            .bits = params["n_bits"],
                            .convention = convention::tonic};
  }
  if (given.op == "to_averaged_timesurface") {
    return hats_options{.sensor = sensor,
                        .cell_size = params["cell_size"],
                        .patch_size = params["surface_size"],
                        .max_age_us = params["time_window"],
                        .tau_us = params["tau"],
                        .decay = params["decay"] == "lin" ? decay::linear : decay::exponential,
                        .convention = convention::tonic,
                        .only_last_quadrant = params.value("xy_dtype", "") == "uint16"};
  }
  return frame_options{
      .sensor = sensor,
      .bins = params.value("n_time_bins", 0),
      .window_us = params.value("time_window", 0.0),
      .count = params.value("event_count", 0),
      .count_bins = params.value("n_event_bins", given.op == "to_image" ? 1 : 0),
      .overlap = params.value("overlap", 0.0),
      .keep_partial = given.optional<bool>("include_incomplete"),
      .start_us = given.optional<std::int64_t>("start_time"),
      .end_us = given.optional<std::int64_t>("end_time"),
      .merge_polarities = given.has("sensor_size") && params["sensor_size"][2] == 1,
      .convention = convention::tonic,
      .dtype = dtype::int16};
}

filter_options filter_for(context& ctx, const peer_case& given) {
  const sensor_size sensor = given.sensor(ctx);
  transform steps(sensor);
  if (const auto rate = given.optional<double>("hot_pixel_frequency")) {
    steps = steps.drop(find_hot_pixels(ctx, given.input, {.sensor = sensor, .max_rate_hz = *rate}));
  }
  for (const json& at : given.params.value("coordinates", json::array())) {
    steps = steps.drop(std::array{pixel{at[0], at[1]}});
  }
  if (given.has("spatial_factor")) {
    const auto [across, down] = given.pair<double>("spatial_factor");
    steps = steps.downsample(across, down);
  }
  if (given.has("target_size")) steps = steps.downsample(given.size("target_size"));
  if (given.op == "center_crop") steps = steps.center_crop(given.size("size"));
  if (given.op == "flip_lr") steps = steps.flip_left_right();
  if (given.op == "flip_ud") steps = steps.flip_up_down();
  if (given.op == "flip_polarity" || given.op == "time_reversal") steps = steps.flip_polarity();
  const auto last_us = given.optional<std::int64_t>("max");
  return {.sensor = sensor,
          .denoise_us = given.optional<std::int64_t>("filter_time"),
          .refractory_us = given.optional<std::int64_t>("delta"),
          .start_us = given.optional<std::int64_t>("min"),
          .end_us = last_us ? std::optional(*last_us + 1) : last_us,
          .transform = steps,
          .off_is_negative = std::ranges::min(given.input, {}, &event::p).p < 0,
          .reverse_time = given.op == "time_reversal",
          .time_factor = given.params.value("time_factor", 1.0),
          .convention = convention::tonic};
}

bool is_baked_in(const peer_case& given) {
  static const std::set<std::string> seen_by_models{"",
                                                    "all events with t < filter_time kept",
                                                    "bool polarity: OFF counts +1",
                                                    "events at t=0 dropped",
                                                    "int8 wrap",
                                                    "uint8 wrap",
                                                    "unsigned x,y lose negative offsets"};
  return seen_by_models.contains(given.defect);
}

/// A peer's tensor, with our axes.
struct peer_tensor {
  explicit peer_tensor(const peer_case& given)
      : type(parse_dtype(given.entry["dtype"].get<std::string>())),
        shape(given.entry["shape"].get<std::vector<std::int64_t>>()) {
    std::vector<std::byte> bytes = read_npy<std::byte>(given.entry["expected"]);
    cells = values_of(mutable_tensor_view{bytes.data(), extents(shape), type});
    // We keep the axes of length 1 that tonic leaves out.
    if (given.op == "to_image") shape.insert(shape.begin(), 1);
    if (given.params.value("no_y", false)) shape.insert(shape.end() - 1, 1);
    if (given.op != "tore") return;
    const values by_pixel = cells;
    shape = {shape[3], shape[2], shape[0], shape[1]};
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::size_t plane = i % shape[0] * shape[1] + i / shape[0] % shape[1];
      cells[plane * shape[2] * shape[3] + i / shape[0] / shape[1]] = by_pixel[i];
    }
  }

  /// Turns it into what it would be without the peer's defect.
  void correct(const peer_case& given, const representation& what) {
    if (given.defect == "float64 and W,H swapped") {
      std::swap(shape[2], shape[3]);
      type = dtype::int16;
    } else if (given.defect == "int16 wrap" && type == dtype::int16) {
      for (double& count : cells) count = count < 0 ? 32767 : count;
    } else if (given.defect == "p=-1 lands in the ON channel") {
      const std::int64_t width = (given.input.back().t - given.input.front().t) / shape[0];
      const std::int64_t pixels = shape[2] * shape[3];
      for (const event& e : given.input) {
        const std::int64_t bin = (e.t - given.input.front().t) / width;
        if (e.p > 0 || bin >= shape[0]) continue;
        const std::int64_t off_cell = bin * 2 * pixels + e.y * shape[3] + e.x;
        ++cells[off_cell];
        --cells[off_cell + pixels];
      }
    } else if (given.defect == "reference time ignores overlap") {
      const double per_window = given.params.value("overlap", 0.0) / given.params.value("tau", 0.0);
      for (std::size_t i = 0; i < cells.size(); ++i) {
        const std::size_t window = i / (cells.size() / shape[0]);
        cells[i] *= std::exp(static_cast<double>(window) * per_window);
      }
    } else {
      static const std::set<std::string> beyond_repair{"float32 timestamps collapse", "int16 wrap",
                                                       "span < bins: every frame empty",
                                                       "zero span drops every event"};
      EXPECT_TRUE(beyond_repair.contains(given.defect)) << given.defect;
      cells = oracle::compute(given.input, what);
    }
  }

  dtype type;
  std::vector<std::int64_t> shape;
  values cells;
};

class peer_cases : public backend_test {
 protected:
  void check_events(const peer_case& given) {
    stream expected = read_events(given.entry["expected"]);
    if (given.defect == "both signs become 0") {
      for (std::size_t i = 0; i < expected.size(); ++i) expected[i].p = -given.input[i].p;
    } else {
      EXPECT_TRUE(is_baked_in(given)) << given.defect;
    }
    EXPECT_EQ(stream_of(filter(ctx(), given.input, filter_for(ctx(), given)).events), expected);
  }

  void check_tensor(const peer_case& given) {
    const representation what = options_for(given, given.sensor(ctx()));
    peer_tensor expected(given);
    if (!is_baked_in(given)) expected.correct(given, what);
    tensor result = compute(ctx(), given.as_given(), what);
    EXPECT_EQ(to_string(result.shape()), to_string(extents(expected.shape)));
    EXPECT_EQ(result.dtype(), expected.type);

    values actual = values_of(result);
    // The peers add floats in event order, and we add exactly.
    double of_magnitude = 0;
    if (const auto* voxels = std::get_if<voxel_options>(&what)) {
      of_magnitude = expected.type == dtype::float64 ? 1e-9 : 1e-4;
      if (voxels->normalize) actual = with_peers_mask(given, *voxels, actual, expected.cells);
    }
    if (given.params.value("decay", "") == "lin") of_magnitude = 2e-6;
    if (of_magnitude == 0) {
      EXPECT_TRUE(are_close(actual, expected.cells, given.entry["atol"], given.entry["rtol"]));
      return;
    }
    for (std::size_t i = 0; i < std::min(actual.size(), expected.cells.size()); ++i) {
      const double magnitude = std::max(1.0, std::abs(expected.cells[i]));
      ASSERT_NEAR(actual[i], expected.cells[i], of_magnitude * magnitude) << i;
    }
  }

  /// Where weights cancel exactly, a peer may keep a residue, which it then normalises as a value.
  /// Our grid must be that of exact arithmetic, and differ from the peer's by those cells alone.
  values with_peers_mask(const peer_case& given, voxel_options options, const values& ours,
                         const values& peers) {
    const values exact = oracle::compute(given.input, options);
    const auto is_zero = [](double value) { return value == 0; };
    if (std::ranges::equal(exact, peers, {}, is_zero, is_zero)) return ours;
    with_other_masks.insert(given.entry["name"].get<std::string>());
    EXPECT_TRUE(are_close(ours, exact, 2e-6, 2e-6));
    options.normalize = false;
    return oracle::normalized(values_of(voxel_grid(ctx(), given.input, options)), peers,
                              options.convention);
  }

  std::set<std::string> with_other_masks;
};
DENSEFOLD_ON_EVERY_BACKEND(peer_cases);

TEST_P(peer_cases, every_tensor_and_filter) {
  if (!has_data("representations/manifest.json")) return;
  const json manifest = json::parse(std::ifstream(data_path("representations/manifest.json")));
  int checked = 0;
  for (const json& entry : manifest["cases"]) {
    SCOPED_TRACE(entry["name"].get<std::string>());
    const peer_case given(entry);
    EXPECT_NO_THROW(given.gives_events() ? check_events(given) : check_tensor(given));
    ++checked;
  }
  EXPECT_EQ(checked, 212);
  EXPECT_EQ(with_other_masks, std::set<std::string>{"e2vid_voxel_grid__edges__normalized"});
}

}  // namespace
}  // namespace densefold::test
