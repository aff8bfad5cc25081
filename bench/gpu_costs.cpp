// What the benchmarks' workloads cost on a GPU, as the emulator counts it: launches, waits of the
// host, allocations, and bytes each way. docs/cuda-internals.md explains the output and the budget.

#include <algorithm>
#include <array>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "cuda_emulator/control.hpp"
#include "densefold/bitmap.hpp"
#include "densefold/events.hpp"
#include "io/write/evt_encoder.hpp"
#include "scene/scene.hpp"
#include "scene/workloads.hpp"

namespace densefold::bench {
namespace {

using byte_vector = std::vector<std::byte>;
using json = nlohmann::ordered_json;

/// One run of a workload: where it happens, and what came of it.
struct trial {
  context ctx;
  memory_kind memory;  ///< Of the input and the output.
  json counted{};
  byte_vector result{};

  /// Counts the second of two runs, since the first allocates scratch.
  void count(const std::function<void()>& work) {
    work();
    count_warm(work, [&] { return ctx.last_report().costs; });
  }

  /// Also holds the library's own report to what the emulator counted.
  void count_warm(const std::function<void()>& work, const std::function<call_costs()>& reported) {
    const cuda_emulator::activity before = cuda_emulator::activity_so_far();
    work();
    const cuda_emulator::activity after = cuda_emulator::activity_so_far();
    counted = {{"launches", after.launches - before.launches},
               {"waits", after.waits - before.waits},
               {"bytes_to_device", after.bytes_to_device - before.bytes_to_device},
               {"bytes_to_host", after.bytes_to_host - before.bytes_to_host}};
    const call_costs costs = reported();
    const json claimed = {{"launches", costs.launches},
                          {"waits", costs.waits},
                          {"bytes_to_device", costs.to_device.bytes},
                          {"bytes_to_host", costs.to_host.bytes}};
    if (ctx.name() == "cuda" && claimed != counted) {
      throw std::runtime_error("the report has " + claimed.dump() + ", but the emulator counted " +
                               counted.dump());
    }
    // The emulator counts CUDA's memory, streams and events, and the report also the host's
    // scratch.
    counted["allocations"] =
        std::max<std::uint64_t>(after.allocations - before.allocations, costs.allocations);
  }

  void keep(bytes_view bytes) {
    result.resize(result.size() + bytes.size);
    ctx.copy(bytes, {result.data() + result.size() - bytes.size, bytes.size});
  }
};

struct workload {
  std::string name;
  std::function<void(trial&)> run;
  float tolerance = 0;  ///< As `scene::agrees` takes it.
  bool can_be_resident = true;
};

// The emulator is slow, so sensors have a tenth of their sides, and streams a hundredth of their
// events. The numbers of samples, windows and bins are real, and so are the folds.
constexpr events::sensor_size scaled(events::sensor_size real) {
  return {(real.width + 9) / 10, (real.height + 9) / 10};
}
constexpr events::sensor_size hd = scaled({1280, 720});
constexpr events::sensor_size dsec = scaled({640, 480});
constexpr events::sensor_size gesture = scaled({128, 128});
constexpr events::sensor_size n_mnist = scaled({34, 34});
constexpr std::int64_t window_us = 50'000;
constexpr float transcendental = 1e-6F;  ///< The tolerance for what goes through `exp` or `log`.

events::table scaled_scene(events::sensor_size sensor, std::uint64_t real_count,
                           std::int64_t num_windows = 1) {
  return scene::generate({sensor, real_count / 100, num_windows * window_us});
}

workload one_call(std::string name, const events::table& input, const events::representation& what,
                  float tolerance = 0) {
  const auto run = [=](trial& on) {
    const events::stored placed = copy_to(on.ctx, input, on.memory);
    tensor out = compute(on.ctx, placed, what);
    on.count([&] { compute_into(on.ctx, placed, what, out); });
    on.keep(out.bytes());
  };
  return {std::move(name), run, tolerance};
}

workload denoising(std::string name, const events::table& input) {
  const auto run = [=](trial& on) {
    const events::stored placed = copy_to(on.ctx, input, on.memory);
    events::filtered kept;
    on.count([&] { kept = filter(on.ctx, placed, {.sensor = hd, .denoise_us = 10'000}); });
    on.keep(frames(on.ctx, kept.events, {.sensor = hd, .bins = 10}).bytes());
  };
  return {std::move(name), run};
}

workload batched(std::string name, std::uint64_t num_samples, const events::table& sample,
                 const events::representation& what, const events::augment& steps = {}) {
  const auto run = [=](trial& on) {
    const events::stored placed = copy_to(on.ctx, sample, on.memory);
    const std::vector<events::view> samples(num_samples, placed);
    const tensor first = compute(on.ctx, placed, what);
    tensor out(on.ctx, batch_shape(on.ctx, samples, what), first.dtype(), on.memory);
    on.count([&] { batch_into(on.ctx, samples, what, out, nullptr, {.augment = steps}); });
    on.keep(out.bytes());
  };
  return {std::move(name), run};
}

/// The wait comes after the count. Its result stays on the device, or the call would have to wait.
workload queued(std::string name, std::uint64_t num_samples, const events::table& sample,
                const events::representation& what) {
  const auto run = [=](trial& on) {
    const events::stored placed = copy_to(on.ctx, sample, on.memory);
    const std::vector<events::view> samples(num_samples, placed);
    const bool has_gpu = on.ctx.capabilities().runs_on_gpu;
    tensor out(on.ctx, batch_shape(on.ctx, samples, what), compute(on.ctx, placed, what).dtype(),
               has_gpu ? memory_kind::device : memory_kind::host);
    const auto enqueue = [&] { enqueue_batch_into(on.ctx, samples, what, out); };
    enqueue();
    events::wait_for_queued(on.ctx);
    on.count_warm(enqueue, [&] { return on.ctx.last_report().costs; });
    events::wait_for_queued(on.ctx);
    on.keep(out.bytes());
  };
  return {std::move(name), run};
}

/// Pushes the chunks, and takes each window in the trial's memory.
template <class Chunks>
void count_stream(trial& on, events::representation what, const Chunks& chunks) {
  std::visit([&](auto& options) { options.memory = on.memory; }, what);
  events::stream windows = open_stream(on.ctx, what);
  const auto play = [&](const auto& on_window) {
    for (const auto& chunk : chunks) windows.push(chunk, on_window);
    windows.flush(on_window);
  };
  play([&](const events::window& made) { on.keep(made.values.bytes()); });
  windows.reset();
  on.count_warm([&] { play([](const events::window&) {}); },
                [&] { return windows.report().costs; });
}

constexpr std::uint64_t chunks_per_stream = 8;

workload event_stream(std::string name, const events::table& input,
                      const events::representation& what) {
  const auto run = [=](trial& on) {
    const events::stored placed = copy_to(on.ctx, input, on.memory);
    std::array<events::view, chunks_per_stream> chunks;
    for (std::uint64_t i = 0; i < chunks.size(); ++i) {
      chunks[i] = subrange(placed, input.size() * i / chunks.size(),
                           input.size() * (i + 1) / chunks.size());
    }
    count_stream(on, what, chunks);
  };
  return {std::move(name), run};
}

workload evt3_stream(std::string name, const events::table& input,
                     const events::representation& what) {
  const auto run = [=](trial& on) {
    const std::string words = detail::evt_encoder(events::raw_format::evt3).encode(input);
    const std::size_t step = words.size() / chunks_per_stream + 1;
    std::vector<events::raw_view> packets;
    for (std::size_t at = 0; at < words.size(); at += step) {
      packets.push_back(
          {events::raw_format::evt3, {words.data() + at, std::min(step, words.size() - at)}});
    }
    count_stream(on, what, packets);
  };
  return {.name = std::move(name), .run = run, .can_be_resident = false};
}

std::vector<workload> event_workloads() {
  using namespace events;
  static const std::vector<float> rectify_map = [] {
    std::vector<float> map;
    for (int y = 0; y < dsec.height; ++y) {
      for (int x = 0; x < dsec.width; ++x) map.insert(map.end(), {x + 0.25F, y - 0.5F});
    }
    return map;
  }();
  const table large = scaled_scene(hd, scene::standard_count, 20);
  const table window = scaled_scene(hd, 300'000);
  const table gesture_sample = scaled_scene(gesture, 360'000);
  const table small_sample = scaled_scene(n_mnist, 5'000);
  table disordered = small_sample;
  std::swap(disordered.t[10], disordered.t[12]);

  const voxel_options voxels{.sensor = hd, .bins = 5};
  const voxel_options normalised{.sensor = hd, .bins = 5, .normalize = true};
  const voxel_options rectified{
      .sensor = dsec, .bins = 15, .normalize = true, .rectify_map = rectify_map};
  const voxel_options small_voxels{.sensor = n_mnist, .bins = 5};
  const frame_options gesture_frames{.sensor = gesture, .bins = 16};
  const frame_options timed_frames{.sensor = hd, .window_us = window_us};
  const histogram_options rvt{
      .sensor = hd, .transform = transform(hd).halve(), .convention = convention::rvt};
  const auto by_window = [](auto options) {
    options.windows.duration_us = window_us;
    return options;
  };
  static const std::vector<interval> list = [] {
    std::vector<interval> windows;
    windows.reserve(20);
    for (std::int64_t k = 0; k < 20; ++k) windows.push_back({k * window_us, (k + 1) * window_us});
    return windows;
  }();
  const auto listed = [](auto options) {
    options.windows.list = list;
    return options;
  };
  return {
      one_call("call/large_voxel", large, voxels),
      one_call("call/large_frames", large, frame_options{.sensor = hd, .bins = 10}),
      one_call("call/large_surfaces", large, scene::standard_surface(hd, 20 * window_us),
               transcendental),
      one_call("call/voxel_10k", scaled_scene(hd, 10'000), voxels),
      one_call("call/voxel_200k", scaled_scene(hd, 200'000), voxels),
      one_call("call/voxel_1200k", scaled_scene(hd, 1'200'000), voxels),
      one_call("call/dsec", scaled_scene(dsec, 2'000'000), rectified),
      one_call("call/surface", window, surface_options{.sensor = hd, .bins = 1, .tau_us = 10'000},
               transcendental),
      one_call("call/tore", window, tore_options{.sensor = hd, .depth = 4, .bins = 1},
               transcendental),
      one_call("call/hats", window, hats_options{.sensor = hd}, transcendental),
      one_call("call/rvt_histogram", window, rvt),
      one_call("call/gesture_frames", gesture_sample, gesture_frames),
      denoising("call/denoise", scaled_scene(hd, 2'000'000)),
      batched("batch/1_small_sample", 1, small_sample, small_voxels),
      batched("batch/64_small_samples", 64, small_sample, small_voxels),
      batched("batch/4096_small_samples", 4096, small_sample, small_voxels),
      batched("batch/32_gestures", 32, gesture_sample, gesture_frames),
      batched("batch/32_augmented_gestures", 32, gesture_sample, gesture_frames,
              events::augment().drop(0.1).jitter_time(100).flip_left_right().zoom()),
      batched("batch/64_disordered_samples", 64, disordered, small_voxels),
      batched("batch/64_by_duration", 64, small_sample,
              frame_options{.sensor = n_mnist, .window_us = 5000}),
      one_call("windows/20_listed_voxel_grids", large, listed(voxels)),
      one_call("windows/20_listed_dsec_grids", scaled_scene(dsec, 2'000'000, 20),
               listed(rectified)),
      one_call("windows/20_listed_hats", scaled_scene(hd, 300'000, 20),
               listed(hats_options{.sensor = hd}), transcendental),
      one_call("windows/20_normalised_grids", large, by_window(normalised)),
      one_call("windows/20_voxel_grids", large, by_window(voxels)),
      one_call("windows/20_rvt_histograms", large, by_window(rvt)),
      queued("queued/1_small_sample", 1, small_sample, small_voxels),
      queued("queued/64_small_samples", 64, small_sample, small_voxels),
      queued("queued/20_listed_rvt_histograms", 1, large, listed(rvt)),
      event_stream("stream/20_frames", large, timed_frames),
      event_stream("stream/20_voxel_grids", large, by_window(voxels)),
      event_stream("stream/20_rvt_histograms", large, by_window(rvt)),
      evt3_stream("stream/20_frames_of_evt3", large, timed_frames),
      evt3_stream("stream/20_rvt_histograms_of_evt3", large, by_window(rvt)),
  };
}

/// Which keys the cache lacks, by their position in the bitmap.
using misses = std::function<bool(std::uint64_t position, std::uint64_t size)>;
bool no_miss(std::uint64_t, std::uint64_t) { return false; }
bool second_half(std::uint64_t position, std::uint64_t size) { return position >= size / 2; }
bool last_key(std::uint64_t position, std::uint64_t size) { return position + 1 == size; }
bool holes(std::uint64_t position, std::uint64_t) { return position % 997 == 996; }

bitmap::bits found_keys(trial& on, std::uint64_t size, const misses& is_missing) {
  bitmap::bits found(size);
  const bitmap::mutable_view keys(found);
  for (std::uint64_t i = 0; i < size; ++i) {
    if (!is_missing(i, size)) keys.set(i);
  }
  return copy_to(on.ctx, found, on.memory);
}

workload one_fold(const std::string& pattern, std::uint64_t chunks, std::uint64_t ranks,
                  const misses& is_missing = no_miss) {
  const auto run = [=](trial& on) {
    const bitmap::shape request{chunks, ranks, scene::standard_windows};
    const bitmap::bits found = found_keys(on, num_bits(request), is_missing);
    auto retained = bitmap::bits::uninitialized(on.ctx, found.size(), on.memory);
    std::uint64_t hit = 0;
    on.count([&] { hit = fold_unfold_into(on.ctx, found, request, retained); });
    on.keep({&hit, sizeof hit});
    on.keep(retained.bytes());
  };
  return {"fold/" + std::to_string(chunks) + "x" + std::to_string(ranks) + pattern, run};
}

void count_batch_of_folds(trial& on) {
  // The Mooncake trace's requests have a median of 14 chunks and a mean of 24, much as these.
  std::mt19937_64 random(1);  // NOLINT(cert-msc51-cpp): the counts must not vary
  std::vector<std::uint64_t> num_chunks(10'000);
  for (std::uint64_t& each : num_chunks) each = 1 + random() % (random() % 6 == 0 ? 160 : 24);
  const bitmap::request_batch requests(num_chunks, 8, scene::standard_windows);
  const bitmap::bits found = found_keys(on, requests.num_bits(), holes);
  auto retained = bitmap::bits::uninitialized(on.ctx, found.size(), on.memory);
  std::vector<std::uint64_t> hits(num_chunks.size());
  on.count([&] { fold_unfold_into(on.ctx, found, requests, retained, hits); });
  on.keep({hits.data(), hits.size() * sizeof hits[0]});
  on.keep(retained.bytes());
}

workload prompt_against(std::uint64_t num_workers) {
  const auto run = [=](trial& on) {
    constexpr std::uint64_t block_tokens = 512;
    std::vector<bitmap::group> groups;
    groups.reserve(std::size(scene::standard_windows));
    for (const std::int64_t window : scene::standard_windows) {
      groups.push_back(window < 0 ? bitmap::group{bitmap::attention::full, block_tokens}
                                  : bitmap::group{bitmap::attention::sliding_window, block_tokens,
                                                  window * block_tokens});
    }
    const bitmap::prompt_batch prompts(bitmap::model(groups),
                                       std::vector(num_workers, bitmap::prompt{64 * block_tokens}));
    const bitmap::bits found = found_keys(on, prompts.num_bits(), holes);
    std::vector<std::uint64_t> hits(num_workers);
    on.count([&] { find_hits_into(on.ctx, found, prompts, hits); });
    on.keep({hits.data(), hits.size() * sizeof hits[0]});
  };
  return {"fold/prompt_against_" + std::to_string(num_workers) + "_workers", run};
}

std::vector<workload> fold_workloads() {
  return {one_fold("", 16, 8),
          one_fold("", 4096, 1),
          one_fold("", 4096, 3),
          one_fold("", 4096, 8),
          one_fold("_half", 4096, 8, second_half),
          one_fold("_holes", 4096, 8, holes),
          one_fold("_last_miss", 4096, 8, last_key),
          one_fold("", 62'500, 8),
          {"fold/10000_requests", count_batch_of_folds},
          prompt_against(64),
          prompt_against(1024)};
}

/// A line of counts for each workload, by its name.
using cost_table = std::map<std::string, json>;

/// Prints each line as it is counted.
cost_table count_costs() {
  cost_table costs;
  for (const auto& family : {event_workloads(), fold_workloads()}) {
    for (const workload& work : family) {
      trial on_cpu{context::open("cpu"), memory_kind::host};
      work.run(on_cpu);
      for (const memory_kind memory : {memory_kind::host, memory_kind::device}) {
        if (memory == memory_kind::device && !work.can_be_resident) continue;
        const std::string name =
            work.name + (memory == memory_kind::host ? "/from_host" : "/resident");
        trial on_gpu{context::open("cuda", {.threads = 2}), memory};
        try {
          work.run(on_gpu);
        } catch (const std::exception& failure) {
          throw std::runtime_error(name + ": " + failure.what());
        }
        if (!scene::agrees(on_gpu.result, on_cpu.result, work.tolerance)) {
          throw std::runtime_error(name + ": the result is not the CPU's");
        }
        json& line = costs[name] = {{"workload", name}};
        line.update(on_gpu.counted);
        std::cout << line << '\n' << std::flush;
      }
    }
  }
  return costs;
}

cost_table read_budget(const std::string& path) {
  std::ifstream lines(path);
  if (!lines) throw std::runtime_error("cannot open " + path);
  cost_table budget;
  for (std::string text; std::getline(lines, text);) {
    const json line = json::parse(text);
    budget[line.at("workload")] = line;
  }
  return budget;
}

/// Prints whatever is not within the budget.
bool is_within(const cost_table& costs, const cost_table& budget) {
  bool is_kept = true;
  const auto complain = [&](const std::string& name, const auto&... what) {
    ((std::cerr << name << ": ") << ... << what) << '\n';
    is_kept = false;
  };
  for (const auto& [name, allowed] : budget) {
    if (!costs.contains(name)) complain(name, "has a budget, but is no workload");
  }
  for (const auto& [name, line] : costs) {
    if (!budget.contains(name)) {
      complain(name, "has no budget");
      continue;
    }
    for (const auto& [cost, count] : line.items()) {
      const json& allowed = budget.at(name).at(cost);
      if (count > allowed) complain(name, cost, " is ", count, ", over its budget of ", allowed);
    }
  }
  return is_kept;
}

}  // namespace
}  // namespace densefold::bench

int main(int argc, char** argv) try {
  using namespace densefold::bench;
  const std::vector<std::string> flags(argv + 1, argv + argc);
  if (flags.empty()) {
    count_costs();
    return 0;
  }
  if (flags.size() != 2 || flags[0] != "--budget") {
    std::cerr << "usage: densefold_gpu_costs [--budget FILE]\n";
    return 2;
  }
  const cost_table budget = read_budget(flags[1]);
  return is_within(count_costs(), budget) ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "densefold_gpu_costs: " << failure.what() << '\n';
  return 1;
}
