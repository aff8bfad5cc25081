// What tonic itself gave. Where that is a defect that nobody can depend on, we give the right
// answer.

#include <cmath>
#include <fstream>
#include <iterator>
#include <nlohmann/json.hpp>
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

struct tonic_case {
  explicit tonic_case(const json& entry)
      : op(entry["op"]),
        defect(entry["peer_bug"].is_null() ? "" : entry["peer_bug"]),
        params(entry["params"]),
        shape(entry["shape"].get<std::vector<std::int64_t>>()) {
    const std::vector<event> rows = read_npy<event>(entry["input"]);
    input.assign(rows.begin(), rows.end());
    if (entry["dtype"] == "int16") {
      const auto counts = read_npy<std::int16_t>(entry["expected"]);
      expected.assign(counts.begin(), counts.end());
    } else {
      expected = read_npy<double>(entry["expected"]);
    }
  }

  template <class T>
  std::optional<T> optional(const char* name) const {
    return params.contains(name) ? std::optional(params[name].get<T>()) : std::nullopt;
  }

  std::string op;
  std::string defect;
  json params;
  std::vector<std::int64_t> shape;
  stream input;
  values expected;
};

tensor run(context& ctx, const tonic_case& given) {
  const json& params = given.params;
  view input = given.input;
  if (params.value("no_y", false)) input.y = {};
  // The low byte of a little-endian 0 or 1.
  if (params.value("p_dtype", "") == "bool") input.p.dtype = dtype::boolean;
  const json& size = params["sensor_size"];
  const sensor_size sensor =
      size.is_null() ? bounding_sensor(ctx, input) : sensor_size{size[0], size[1]};

  if (given.op == "to_voxel_grid") {
    return voxel_grid(
        ctx, input,
        {.sensor = sensor, .bins = params["n_time_bins"], .convention = convention::tonic});
  }
  if (given.op == "to_timesurface") {
    return time_surface(ctx, input,
                        {.sensor = sensor,
                         .window_us = params["dt"],
                         .tau_us = params["tau"],
                         .overlap = params.value("overlap", 0.0),
                         .keep_partial = given.optional<bool>("include_incomplete"),
                         .convention = convention::tonic});
  }
  return frames(ctx, input,
                {.sensor = sensor,
                 .bins = params.value("n_time_bins", 0),
                 .window_us = params.value("time_window", 0.0),
                 .count = params.value("event_count", 0),
                 .count_bins = params.value("n_event_bins", given.op == "to_image" ? 1 : 0),
                 .overlap = params.value("overlap", 0.0),
                 .keep_partial = given.optional<bool>("include_incomplete"),
                 .start_us = given.optional<std::int64_t>("start_time"),
                 .end_us = given.optional<std::int64_t>("end_time"),
                 .merge_polarities = !size.is_null() && size[2] == 1,
                 .convention = convention::tonic});
}

/// Turns tonic's result into what it would be without its defect.
void correct(tonic_case& given) {
  const auto sensor = [&] {
    return sensor_size{given.params["sensor_size"][0], given.params["sensor_size"][1]};
  };
  if (given.defect == "span < bins: every frame empty") {
    given.expected = oracle::frames(given.input, {.sensor = sensor(), .bins = given.shape[0]});
  } else if (given.defect == "float64 and W,H swapped") {
    std::swap(given.shape[2], given.shape[3]);
  } else if (given.defect == "int16 wrap") {
    for (double& count : given.expected) count = count < 0 ? 32767 : count;
  } else if (given.defect == "p=-1 lands in the ON channel") {
    const std::int64_t width = (given.input.back().t - given.input.front().t) / given.shape[0];
    const std::int64_t pixels = given.shape[2] * given.shape[3];
    for (const event& e : given.input) {
      const std::int64_t bin = (e.t - given.input.front().t) / width;
      if (e.p > 0 || bin >= given.shape[0]) continue;
      const std::int64_t off_cell = bin * 2 * pixels + e.y * given.shape[3] + e.x;
      ++given.expected[off_cell];
      --given.expected[off_cell + pixels];
    }
  } else if (given.defect == "reference time ignores overlap") {
    const std::size_t cells = given.expected.size() / given.shape[0];
    const double per_window = given.params.value("overlap", 0.0) / given.params.value("tau", 0.0);
    for (std::size_t i = 0; i < given.expected.size(); ++i) {
      const std::size_t window = i / cells;
      given.expected[i] *= std::exp(static_cast<double>(window) * per_window);
    }
  } else {
    EXPECT_TRUE(given.defect.empty() || given.defect == "bool polarity: OFF counts +1")
        << given.defect;
  }
}

using tonic_cases = backend_test;
DENSEFOLD_ON_EVERY_BACKEND(tonic_cases);

TEST_P(tonic_cases, voxel_grids_frames_images_and_time_surfaces) {
  if (!has_data("representations/manifest.json")) return;
  const json manifest = json::parse(std::ifstream(data_path("representations/manifest.json")));
  int checked = 0;
  for (const json& entry : manifest["cases"]) {
    const std::string op = entry["op"];
    if (op != "to_voxel_grid" && op != "to_frame" && op != "to_image" && op != "to_timesurface")
      continue;
    SCOPED_TRACE(entry["name"].get<std::string>());
    tonic_case given(entry);
    correct(given);
    // We keep the axes of length 1 that tonic leaves out.
    if (op == "to_image") given.shape.insert(given.shape.begin(), 1);
    if (given.params.value("no_y", false)) given.shape.insert(given.shape.end() - 1, 1);

    tensor result = run(ctx(), given);
    EXPECT_EQ(to_string(result.shape()), to_string(extents(given.shape)));
    EXPECT_EQ(result.dtype(), op == "to_frame" || op == "to_image" ? dtype::int16 : dtype::float64);
    // tonic adds a voxel's floats in event order, and we add exactly.
    const double absolute = op == "to_voxel_grid" ? 1e-9 : entry["atol"].get<double>();
    EXPECT_TRUE(are_close(values_of(result), given.expected, absolute, entry["rtol"]));
    ++checked;
  }
  EXPECT_EQ(checked, 98);
}

}  // namespace
}  // namespace densefold::test
