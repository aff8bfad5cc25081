// The samples of docs/streams.md, on a recording: pulled from the file, then pushed as a camera
// would.

#include <densefold/densefold.hpp>
#include <densefold/io.hpp>
#include <iostream>

namespace {

namespace df = densefold;

void use(const df::events::window& next) {
  std::cout << next.index << ": " << next.range.begin << " to " << next.range.end << " us\n";
}

void pull(const df::context& ctx, const char* path) {
  df::io::reader file(path);
  const auto sensor = file.sensor().value_or(df::events::sensor_size{1280, 720});
  auto frames = df::events::stream_frames(ctx, {.sensor = sensor, .window_us = 50'000});
  for (const df::events::window& frame : df::io::window_reader(file, std::move(frames))) use(frame);
}

void push(const df::context& ctx, df::io::reader camera) {
  auto surfaces = df::events::stream_time_surface(
      ctx, {.sensor = {1280, 720}, .window_us = 10'000, .tau_us = 20'000});
  for (auto packet = camera.next_raw(); packet.bytes.size > 0; packet = camera.next_raw()) {
    surfaces.push(packet, use);
    if (const auto now_us = surfaces.report().camera_time_us) surfaces.advance_to(*now_us, use);
  }
  surfaces.flush(use);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: densefold_streams RECORDING\n";
    return 2;
  }
  try {
    const df::context ctx = df::context::open();
    pull(ctx, argv[1]);
    push(ctx, df::io::reader(argv[1]));
  } catch (const std::exception& failed) {
    std::cerr << "densefold_streams: " << failed.what() << '\n';
    return 1;
  }
}
