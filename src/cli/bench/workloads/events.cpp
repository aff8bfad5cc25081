// The workloads on events. The list is at the end.

#include "densefold/events.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <new>

#include "base/errors.hpp"
#include "base/file_descriptor.hpp"
#include "base/tensor.hpp"
#include "cli/bench/workloads/workload.hpp"
#include "densefold/io/window_reader.hpp"
#include "densefold/io/write.hpp"
#include "scene/scene.hpp"
#include "scene/workloads.hpp"

namespace densefold::cli::bench {
namespace {

using shared_events = std::shared_ptr<const events::table>;
using problem_maker = std::function<problem(const event_source& source, std::uint64_t count)>;
/// Options for events that last `span_us`.
using options_maker =
    std::function<events::representation(events::sensor_size sensor, std::int64_t span_us)>;

constexpr std::uint64_t event_bytes = 13;
constexpr std::int64_t training_window_us = 50'000;

/// As tonic's data sets give them.
struct [[gnu::packed]] tonic_record {
  std::int16_t x, y;
  std::int64_t t;
  bool p;
};

/// Events in one kind of memory.
struct placed_events {
  placed_events(context& ctx, const events::table& stream, bool as_records, memory_kind memory)
      : held(as_records ? copy_to(ctx, events::from_records(records_of(stream)), memory)
                        : copy_to(ctx, stream, memory)) {
    const events::view all = held;
    for (const events::column& each :
         as_records ? std::vector{all.x} : std::vector{all.t, all.x, all.y, all.p}) {
      bytes.push_back({each.data, all.size * each.stride_bytes, memory});
    }
  }

  static std::vector<tonic_record> records_of(const events::table& stream) {
    std::vector<tonic_record> records(stream.size());
    for (std::size_t i = 0; i < records.size(); ++i) {
      records[i] = {static_cast<std::int16_t>(stream.x[i]), static_cast<std::int16_t>(stream.y[i]),
                    stream.t[i], stream.p[i] > 0};
    }
    return records;
  }

  events::stored held;
  std::vector<bytes_view> bytes;
};

/// `prepare` is given the context, the placed events and their memory, and returns the trial.
template <class Prepare>
problem problem_on(const shared_events& stream, bool as_records, const Prepare& prepare,
                   float tolerance = 0) {
  const auto place = [=](context& ctx, memory_kind memory) {
    const auto input = std::make_shared<placed_events>(ctx, *stream, as_records, memory);
    trial made = prepare(ctx, input, memory);
    made.inputs = input->bytes;
    return made;
  };
  return {stream->size(), stream->size() * event_bytes, place, tolerance};
}

/// A tensor's shape and type. The reference finds them, so that the backend under test stays cold.
struct tensor_layout {
  tensor_layout(const events::table& stream, const events::representation& what) {
    context reference = context::open("reference");
    shape = shape_of(reference, stream, what);
    type = open_stream(reference, what).dtype();
  }

  extents shape;
  dtype type;
};

auto whole_of(const std::shared_ptr<tensor>& output) {
  return [output] { return std::vector{output->bytes()}; };
}

std::int64_t span_of(const events::table& stream) { return stream.t.back() - stream.t.front(); }

/// For options that need only the sensor.
options_maker with_sensor(const events::representation& what) {
  return [what](events::sensor_size sensor, std::int64_t) {
    events::representation sized = what;
    std::visit([&](auto& options) { options.sensor = sensor; }, sized);
    return sized;
  };
}

problem tensor_problem(const shared_events& stream, bool as_records,
                       const events::representation& what, float tolerance) {
  const tensor_layout layout(*stream, what);
  const auto prepare = [=](context& ctx, const auto& input, memory_kind memory) {
    // The noop backend finds no span, and so expects other windows.
    const extents shape =
        ctx.capabilities().computes ? layout.shape : shape_of(ctx, input->held, what);
    const auto output = std::make_shared<tensor>(ctx, shape, layout.type, memory);
    return trial{[=, &ctx] { compute_into(ctx, input->held, what, *output); }, whole_of(output)};
  };
  return problem_on(stream, as_records, prepare, tolerance);
}

problem_maker tensor_of(const options_maker& options_for, float tolerance = 0) {
  return [=](const event_source& source, std::uint64_t count) {
    const shared_events stream = source.make(count);
    return tensor_problem(stream, source.as_records, options_for(source.sensor, span_of(*stream)),
                          tolerance);
  };
}

problem_maker tensor_of(const events::representation& what, float tolerance = 0) {
  return tensor_of(with_sensor(what), tolerance);
}

/// A lens's barrel distortion, undone: up to a few percent at the corners.
std::vector<float> rectify_map_for(events::sensor_size sensor) {
  const float middle_x = static_cast<float>(sensor.width) / 2;
  const float middle_y = static_cast<float>(sensor.height) / 2;
  std::vector<float> map;
  for (std::int32_t row = 0; row < sensor.height; ++row) {
    for (std::int32_t column = 0; column < sensor.width; ++column) {
      const float x = static_cast<float>(column) - middle_x;
      const float y = static_cast<float>(row) - middle_y;
      const float stretch = 1 + 0.03F * (x * x + y * y) / (middle_x * middle_x);
      map.insert(map.end(), {middle_x + stretch * x, middle_y + stretch * y});
    }
  }
  return map;
}

problem dsec_problem(const event_source& source, std::uint64_t count) {
  const auto map = std::make_shared<const std::vector<float>>(rectify_map_for(source.sensor));
  const events::voxel_options grid{.sensor = source.sensor,
                                   .bins = 15,
                                   .normalize = true,
                                   .rectify_map = *map,
                                   .convention = events::convention::dsec};
  problem made = tensor_problem(source.make(count), source.as_records, grid, 0);
  // The options only borrow the map, so each trial keeps it.
  made.place = [map, place = made.place](context& ctx, memory_kind memory) {
    trial placed = place(ctx, memory);
    placed.call = [map, call = placed.call] { call(); };
    return placed;
  };
  return made;
}

events::transform augmentation(events::sensor_size sensor) {
  const std::array<events::pixel, 2> hot{{{3, 5}, {20, 9}}};
  return events::transform(sensor)
      .drop(hot)
      .center_crop({std::max(sensor.width * 3 / 4, 1), std::max(sensor.height * 3 / 4, 1)})
      .flip_left_right();
}

events::representation augmented_frames(events::sensor_size sensor, std::int64_t /*span_us*/) {
  return events::frame_options{.sensor = sensor, .bins = 10, .transform = augmentation(sensor)};
}

events::representation rvt_windows(events::sensor_size sensor, std::int64_t /*span_us*/) {
  const events::transform whole(sensor);
  const bool can_halve = std::min(sensor.width, sensor.height) > 1;
  return events::histogram_options{.sensor = sensor,
                                   .bins = 10,
                                   .cutoff = 10,
                                   .windows = {.duration_us = training_window_us},
                                   .transform = can_halve ? whole.halve() : whole,
                                   .convention = events::convention::rvt};
}

/// Room for the columns of a `table`, in one block.
struct column_room {
  column_room(context& ctx, std::uint64_t size, memory_kind memory)
      : block(ctx.allocate(size * event_bytes, memory)) {
    auto* const first = static_cast<std::byte*>(block.data());
    columns = {{first, dtype::int64},
               {first + 8 * size, dtype::uint16},
               {first + 10 * size, dtype::uint16},
               {first + 12 * size, dtype::int8},
               size,
               memory};
  }

  std::vector<mutable_bytes_view> filled() const {
    std::vector<mutable_bytes_view> all;
    for (const events::mutable_column& each : {columns.t, columns.x, columns.y, columns.p}) {
      all.push_back({each.data, num_filled * size_of(each.dtype), columns.memory});
    }
    return all;
  }

  storage block;
  events::mutable_view columns;
  std::uint64_t num_filled = 0;
};

problem_maker filter_of(const events::filter_options& chosen) {
  return [chosen](const event_source& source, std::uint64_t count) {
    events::filter_options options = chosen;
    options.sensor = source.sensor;
    const auto prepare = [=](context& ctx, const auto& input, memory_kind memory) {
      const auto room = std::make_shared<column_room>(ctx, count, memory);
      return trial{
          [=, &ctx] { room->num_filled = filter_into(ctx, input->held, options, room->columns); },
          [room] { return room->filled(); }};
    };
    return problem_on(source.make(count), source.as_records, prepare);
  };
}

problem transform_problem(const event_source& source, std::uint64_t count) {
  return filter_of({.transform = augmentation(source.sensor)})(source, count);
}

problem hot_pixel_problem(const event_source& source, std::uint64_t count) {
  const events::hot_pixel_options options{.sensor = source.sensor, .max_rate_hz = 100};
  const auto prepare = [=](context& ctx, const auto& input, memory_kind) {
    const auto hot = std::make_shared<std::vector<events::pixel>>();
    const auto call = [=, &ctx] {
      const std::vector<events::pixel> found = find_hot_pixels(ctx, input->held, options);
      hot->assign(found.begin(), found.end());  // A move would change the output's address.
    };
    return trial{call, [hot] {
                   return std::vector<mutable_bytes_view>{
                       {hot->data(), hot->size() * sizeof(events::pixel)}};
                 }};
  };
  return problem_on(source.make(count), source.as_records, prepare);
}

/// An EVT3 file that has no name and lives in memory, so that no disk is timed or left untidy.
class memory_file {
 public:
  memory_file(const events::table& stream, events::sensor_size sensor)
      : descriptor_(::memfd_create("densefold-bench", MFD_CLOEXEC)) {
    if (!descriptor_.is_open()) {
      detail::fail<io_error>("cannot make a file in memory: ", detail::system_message(errno));
    }
    io::raw_writer writer(path(), sensor);
    writer.append(stream);
    writer.commit();
    size_ = std::filesystem::file_size(path());
    data_ = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor_.number(), 0);
    if (data_ == MAP_FAILED) throw std::bad_alloc();
  }
  memory_file(const memory_file&) = delete;
  memory_file& operator=(const memory_file&) = delete;
  ~memory_file() { ::munmap(data_, size_); }

  bytes_view bytes() const { return {data_, size_}; }

  std::filesystem::path path() const {
    return detail::concat("/proc/self/fd/", descriptor_.number());
  }

 private:
  detail::file_descriptor descriptor_;
  void* data_ = nullptr;
  std::uint64_t size_ = 0;
};

/// Copies each window to its place in one tensor.
class stacking_sink final : public io::window_sink {
 public:
  stacking_sink(context& ctx, const mutable_tensor_view& stack) : ctx_(ctx), stack_(stack) {}

  void append(const events::window& next) override {
    if (next.index >= static_cast<std::uint64_t>(stack_.shape[0])) {
      throw backend_error("the file gave more windows than its events do");
    }
    ctx_.copy(next.values.bytes(), detail::item_of(stack_, next.index).bytes());
  }

 private:
  context& ctx_;
  mutable_tensor_view stack_;
};

/// The file is on the host in any case. Only the frames are in the memory that is asked for.
problem file_problem(const event_source& source, std::uint64_t count) {
  const shared_events stream = source.make(count);
  const events::frame_options frames{.sensor = source.sensor, .window_us = training_window_us};
  const tensor_layout layout(*stream, frames);
  const auto file = std::make_shared<const memory_file>(*stream, source.sensor);
  const auto place = [=](context& ctx, memory_kind memory) {
    events::frame_options placed = frames;
    placed.memory = memory;
    const auto output = std::make_shared<tensor>(ctx, layout.shape, layout.type, memory);
    const auto done = std::make_shared<report>();
    const auto call = [=, &ctx] {
      io::reader reading(file->path());
      stacking_sink sink(ctx, *output);
      io::window_reader windows(ctx, reading, placed);
      windows.write_to(sink);
      *done = {windows.report().backend, windows.report().costs};
    };
    return trial{call, whole_of(output), {file->bytes()}, done};
  };
  return {count, file->bytes().size, place};
}

/// The samples are copies of one, end to end in one array. The last may be cut short.
problem batch_problem(const options_maker& options_for, std::uint64_t count) {
  const events::table sample = scene::small_sample();
  const events::representation what = options_for(scene::small_sensor, span_of(sample));
  const dtype type = tensor_layout(sample, what).type;
  const auto all = std::make_shared<events::table>();
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t own = i % scene::small_count;
    all->push_back(sample.t[own], sample.x[own], sample.y[own], sample.p[own]);
  }
  const auto samples_in = [count](const events::view& whole) {
    std::vector<events::view> samples;
    for (std::uint64_t first = 0; first < count; first += scene::small_count) {
      samples.push_back(subrange(whole, first, std::min(first + scene::small_count, count)));
    }
    return samples;
  };
  context reference = context::open("reference");
  const extents shape = batch_shape(reference, samples_in(*all), what);
  const auto prepare = [=](context& ctx, const auto& input, memory_kind memory) {
    const auto output = std::make_shared<tensor>(ctx, shape, type, memory);
    return trial{[samples = samples_in(input->held), input, what, output, &ctx] {
                   batch_into(ctx, samples, what, *output);
                 },
                 whole_of(output)};
  };
  return problem_on(all, false, prepare);
}

}  // namespace

event_source generated_scene(events::sensor_size sensor) {
  return {sensor, [sensor](std::uint64_t count) {
            return std::make_shared<const events::table>(scene::standard_scene(count, sensor));
          }};
}

std::vector<workload> event_workloads(const event_source& source) {
  using namespace events;
  using enum convention;
  const workload_sizes light{
      scene::standard_count, 100, scene::standard_count, {10'000, 100'000, 1'000'000, 10'000'000}};
  // For those that take several times as long for each event.
  const workload_sizes heavy{2'000'000, 100, 2'000'000, {10'000, 100'000, 1'000'000}};
  // For variants of another workload, which `bench all` leaves out.
  const workload_sizes variant{light.usual, light.smallest, light.largest};

  std::vector<workload> all;
  const auto add = [&](const char* name, const char* description, const workload_sizes& sizes,
                       const problem_maker& make) {
    all.push_back(
        {name, detail::concat(description, " at ", source.sensor.width, 'x', source.sensor.height),
         "event", sizes, input_kind::recording,
         [=](std::uint64_t count) { return make(source, count); }});
  };
  const auto add_batch = [&](const char* name, const char* description, const options_maker& make) {
    workload_sizes sizes = light;
    sizes.usual = 4096 * scene::small_count;
    all.push_back(
        {name,
         detail::concat(description, " for each sample of ", scene::small_count, " events at ",
                        scene::small_sensor.width, 'x', scene::small_sensor.height),
         "event", sizes, input_kind::none,
         [=](std::uint64_t count) { return batch_problem(make, count); }});
  };

  add("voxel", "5 bins", light, tensor_of(scene::standard_voxel));
  add("frames", "10 bins", light, tensor_of(scene::standard_frames));
  add("surface", "20 windows", light, tensor_of(scene::standard_surface, scene::surface_tolerance));
  add("histogram", "10 bins", light, tensor_of(histogram_options{.bins = 10, .cutoff = 10}));
  add("density", "10 bins", light, tensor_of(density_options{.bins = 10, .cutoff = 32}));
  add("tore", "5 volumes of depth 4", heavy, tensor_of(tore_options{.depth = 4, .bins = 5}, 1e-6F));
  add("bina-rep", "2 frames of 8 bits", light, tensor_of(bina_rep_options{.frames = 2}));
  add("hats", "one histogram for each cell", heavy, tensor_of(hats_options{}, 2e-7F));

  add("voxel-float16", "5 bins in float16", variant,
      tensor_of(voxel_options{.bins = 5, .dtype = dtype::float16}));
  add("voxel-e2vid", "5 normalised bins", variant,
      tensor_of(voxel_options{.bins = 5, .normalize = true, .convention = e2vid}));
  add("voxel-dsec", "15 rectified and normalised bins", heavy, dsec_problem);
  add("frames-augmented", "10 bins, masked, cropped and flipped", variant,
      tensor_of(augmented_frames));
  add("histogram-rvt", "10 bins as RVT makes them", variant,
      tensor_of(histogram_options{.bins = 10, .cutoff = 10, .convention = rvt}));

  add("denoise", "denoising over 10 ms", heavy, filter_of({.denoise_us = 10'000}));
  add("refractory", "a refractory period of 1 ms", heavy, filter_of({.refractory_us = 1000}));
  add("transform", "a mask, a crop and a flip", light, transform_problem);
  add("reverse-time", "time reversal", variant, filter_of({.reverse_time = true}));
  add("hot-pixels", "finding the pixels over 100 Hz", light, hot_pixel_problem);

  add("windows-rvt", "RVT's halved histogram of each 50 ms", light, tensor_of(rvt_windows));
  add("file", "an EVT3 file to a frame for each 50 ms", light, file_problem);
  add_batch("batch-voxel", "5 bins", scene::standard_voxel);
  add_batch("batch-frames", "10 bins", scene::standard_frames);
  return all;
}

}  // namespace densefold::cli::bench
