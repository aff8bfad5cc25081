// Folds a request, and renders the three tensors of a recording or of a generated scene.

#include <algorithm>
#include <densefold/densefold.hpp>
#include <densefold/io.hpp>
#include <filesystem>
#include <iostream>

#include "scene/scene.hpp"

namespace {

namespace df = densefold;
namespace fs = std::filesystem;

void fold_a_request(df::context& ctx) {
  const df::bitmap::shape request{.num_chunks = 16,
                                  .windows = {df::bitmap::full_attention, 4},
                                  .layout = df::bitmap::layout::group_major};
  const std::string full = "1111111111111100";
  const std::string windowed = "0011110111110111";
  const auto found = df::bitmap::bits::from_string(full + windowed);
  const auto [hit, retained] = df::bitmap::fold_unfold(ctx, found, request);
  const std::string kept = to_string(retained);

  std::cout << "A request of " << request.num_chunks << " chunks, to a model with two groups\n"
            << "                  cached            needed\n"
            << "  full attention  " << full << "  " << kept.substr(0, full.size()) << '\n'
            << "  window of 4     " << windowed << "  " << kept.substr(full.size()) << '\n'
            << "  The cache can serve the first " << hit << " chunks.\n\n";
}

df::io::recording generated_scene() {
  const df::scene::options options;
  return {.events = df::scene::generate(options), .sensor = options.sensor};
}

/// So that the command has a file to be tried on.
void save_recording(const df::io::recording& recording, const fs::path& path) {
  df::io::raw_writer file(path, recording.sensor);
  file.append(recording.events);
  file.commit();
  std::cout << "  " << path.string() << ": the events\n";
}

void warn(std::uint64_t count, std::string_view what) {
  if (count > 0) std::cerr << "warning: events " << what << ": " << count << '\n';
}

void save(const df::context& ctx, const df::tensor& values, const fs::path& stem) {
  df::io::write_npy(stem.string() + ".npy", values);
  df::io::write_png(stem.string() + ".png", values);
  std::cout << "  " << stem.string() << ".npy and .png: " << to_string(values.dtype()) << ' '
            << to_string(values.shape()) << ", on " << ctx.last_report().backend << '\n';
}

void render(df::context& ctx, const df::io::recording& recording, const fs::path& folder) {
  const df::events::table& events = recording.events;
  for (const std::string& warning : recording.warnings) std::cerr << "warning: " << warning << '\n';
  if (!recording.sensor) std::cerr << "warning: the sensor's size is inferred from the events\n";
  const df::events::sensor_size sensor =
      recording.sensor ? *recording.sensor : df::events::bounding_sensor(ctx, events);
  const std::int64_t span_us = events.t.empty() ? 0 : events.t.back() - events.t.front();
  std::cout << events.size() << " events, " << sensor.width << 'x' << sensor.height << ", "
            << static_cast<double>(span_us) / 1000 << " ms\n";

  save(ctx, df::events::voxel_grid(ctx, events, {.sensor = sensor, .bins = 5}), folder / "voxel");
  save(ctx, df::events::frames(ctx, events, {.sensor = sensor, .bins = 10}), folder / "frames");
  const double tau_us = std::max(static_cast<double>(span_us) / 5, 1.0);
  save(ctx, df::events::time_surface(ctx, events, {.sensor = sensor, .bins = 5, .tau_us = tau_us}),
       folder / "surface");
  warn(ctx.last_report().events.outside_sensor, "dropped outside the sensor");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2 || argc > 3 || argv[1][0] == '-') {
    std::cerr << "usage: densefold_demo OUTPUT_FOLDER [RECORDING]\n";
    return 2;
  }
  try {
    const bool has_file = argc == 3;
    const df::io::recording recording = has_file ? df::io::read(argv[2]) : generated_scene();
    fs::create_directories(argv[1]);
    df::context ctx = df::context::open();
    fold_a_request(ctx);
    std::cout << (has_file ? argv[2] : "A generated scene") << ": ";
    render(ctx, recording, argv[1]);
    if (!has_file) save_recording(recording, fs::path(argv[1]) / "street.raw");
  } catch (const std::exception& failed) {
    std::cerr << "densefold_demo: " << failed.what() << '\n';
    return 1;
  }
}
