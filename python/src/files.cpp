// Files: their events, their figures and their windows.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "array_sink.hpp"
#include "densefold/io.hpp"
#include "engine.hpp"
#include "io/read/folders.hpp"
#include "pipeline/recording_writer.hpp"
#include "pipeline/summary.hpp"

namespace densefold::python {
namespace {

/// The pipeline over a file.
struct file_stream {
  file_stream(engine& owner, const recipe& what, io::reader& file, const io::event_filters& filters,
              const io::time_index* index, bool seeks)
      : windows([&] {
          const interruptible released;  // Finding hot pixels takes a pass.
          return io::window_reader(
              owner.ctx, file, what.options, filters,
              {.on_progress = [](const io::progress&) { detail::throw_if_cancelled(); },
               .seeks = seeks,
               .index = index});
        }()),
        sink(owner),
        memory(what.memory()) {}

  ~file_stream() { sink.close_backend(windows); }

  std::vector<python_window> next() {
    {
      const interruptible released;
      if (const std::optional<events::window> window = windows.next()) sink(*window);
    }
    return sink.take();
  }

  nb::object stack(nb::handle out) {
    {
      const interruptible released;
      windows.count_windows();
    }
    nb::object result = sink.stack(windows.stream(), memory, out);
    {
      const interruptible released;
      windows.write_to(sink, UINT64_MAX);  // The array's size was checked when it was allocated.
    }
    sink.close(windows.stream());
    return result;
  }

  void write(const std::filesystem::path& path, std::optional<std::uint64_t> max_bytes) {
    const interruptible released;
    io::tensor_writer output(path, windows);
    windows.write_to(output, max_bytes);
    output.commit();
  }

  io::window_reader windows;
  array_sink sink;
  memory_kind memory;
};

template <class T>
nb::ndarray<nb::numpy> to_numpy(std::vector<T> values) {
  const auto [kept, owner] = give_to_python(std::move(values));
  return {kept->data(), {kept->size()}, owner, {}, nb::dtype<T>()};
}

auto to_columns(io::recording found) {
  auto& [t, x, y, p] = found.events;
  return std::tuple(to_numpy(std::move(t)), to_numpy(std::move(x)), to_numpy(std::move(y)),
                    to_numpy(std::move(p)), std::move(found.warnings));
}

auto read_events(io::reader& file, std::optional<std::int64_t> start_us,
                 std::optional<std::int64_t> end_us, const io::time_index* index) {
  io::recording found;
  {
    const interruptible released;
    const io::read_options options{start_us, end_us, detail::throw_if_cancelled};
    found = index != nullptr ? index->slice(file, options) : io::read(file, options);
  }
  return to_columns(std::move(found));
}

auto read_held_events(const io::time_index& index, const std::filesystem::path& path,
                      std::optional<std::int64_t> start_us, std::optional<std::int64_t> end_us) {
  std::optional<io::recording> found;
  {
    const gil_released released;
    found = index.held_slice(path, {start_us, end_us});
  }
  return found ? std::optional(to_columns(*std::move(found))) : std::nullopt;
}

nb::list read_chunk(io::reader& file, engine& owner) {
  events::stored chunk;
  {
    const gil_released released;
    chunk = events::copy_to(owner.ctx, file.next_events(), memory_kind::host);
  }
  return to_python(std::move(chunk), owner.device);
}

auto read_triggers(io::reader& file) {
  std::vector<events::trigger> found;
  {
    const interruptible released;
    while (file.next_events(found).size > 0) detail::throw_if_cancelled();
  }
  return std::tuple(bytes_of(found), file.warnings());
}

detail::recording_summary summarize_file(io::reader& file) {
  const interruptible released;
  return detail::summarize(file, file.sensor(), {.on_progress = [](const io::progress&) {
                             detail::throw_if_cancelled();
                           }});
}

void open_writer(detail::recording_writer* self, const std::filesystem::path& path,
                 std::string_view format, std::optional<std::pair<int, int>> sensor) {
  std::optional<events::sensor_size> size;
  if (sensor) size = {sensor->first, sensor->second};
  const gil_released released;
  new (self) detail::recording_writer(path, detail::named<detail::output_format>(format), size);
}

void append_file(detail::recording_writer& writer, io::reader& file) {
  const interruptible released;
  std::vector<events::trigger> triggers;
  for (bool has_more = true; has_more; triggers.clear()) {
    const events::view block = file.next_events(triggers);
    has_more = block.size > 0;
    if (has_more) writer.append(block);
    for (const events::trigger& edge : triggers) writer.append(edge);
    detail::throw_if_cancelled();
  }
}

void bind_summary(nb::module_& module) {
  using detail::recording_summary;
  nb::class_<recording_summary>(module, "Summary")
      .def(nb::init<>())
      .def("add",
           [](recording_summary& self, const borrowed_events& block) {
             const gil_released released;
             self.add(detail::table_columns(block.view));
           })
      .def_ro("count", &recording_summary::count)
      .def_ro("positive", &recording_summary::positive)
      .def_ro("inversions", &recording_summary::inversions)
      .def_ro("out_of_range", &recording_summary::out_of_range)
      .def_ro("first_us", &recording_summary::first_us)
      .def_ro("last_us", &recording_summary::last_us)
      .def_ro("earliest_us", &recording_summary::earliest_us)
      .def_ro("latest_us", &recording_summary::latest_us)
      .def_prop_ro("duration_us", &recording_summary::duration_us)
      .def_prop_ro("rate_hz", &recording_summary::rate_hz)
      .def_prop_ro("bounds", [](const recording_summary& self) {
        return std::pair(self.bounds.width, self.bounds.height);
      });
}

void bind_writer(nb::module_& module) {
  using namespace nb::literals;
  using detail::recording_writer;
  nb::class_<recording_writer>(module, "RecordingWriter")
      .def("__init__", &open_writer, "path"_a, "format"_a, "sensor"_a)
      .def_prop_ro("needs_count", &recording_writer::needs_count)
      .def("expect", &recording_writer::expect, "count"_a)
      .def("append",
           [](recording_writer& self, const borrowed_events& block) {
             const gil_released released;
             self.append(block.view);
           })
      .def("append_file", &append_file, "reader"_a)
      .def("commit", [](recording_writer& self) {
        const gil_released released;
        return self.commit();
      });
  module.def("output_format_of", [](const std::filesystem::path& path) {
    const std::optional<detail::output_format> format = detail::output_format_of(path);
    return format ? std::optional(detail::name_in(*format)) : std::nullopt;
  });
  module.def("keeps_metadata", [](std::string_view format) {
    return detail::keeps_metadata(detail::named<detail::output_format>(format));
  });
}

void make_open_options(io::open_options* self, const std::string& columns,
                       const std::string& stream, std::optional<int> time_unit,
                       std::optional<std::pair<int, int>> sensor, bool shift_time,
                       const std::string& input_format, bool one_based) {
  new (self) io::open_options{.columns = columns,
                              .stream = stream,
                              .shift_time = shift_time,
                              .input_format = input_format,
                              .one_based = one_based};
  if (time_unit) self->time_unit = static_cast<io::time_unit>(*time_unit);
  if (sensor) self->sensor = {sensor->first, sensor->second};
}

void open_reader(io::reader* self, const std::filesystem::path& path,
                 const io::open_options& options) {
  const gil_released released;
  new (self) io::reader(path, options);
}

}  // namespace

void bind_files(nb::module_& module) {
  using namespace nb::literals;
  bind_summary(module);
  bind_writer(module);
  module.def("parts_of_recording", &detail::parts_of_recording, "path"_a);
  nb::class_<io::open_options>(module, "OpenOptions")
      .def("__init__", &make_open_options, "columns"_a, "stream"_a, "time_unit"_a, "sensor"_a,
           "shift_time"_a = false, "input_format"_a = "", "one_based"_a = false);
  nb::class_<io::reader>(module, "Reader")
      .def("__init__", &open_reader, "path"_a, "options"_a)
      .def_prop_ro("format", &io::reader::format)
      .def_prop_ro("size_bytes", &io::reader::size_bytes, "None for a pipe.")
      .def_prop_ro("sensor",
                   [](const io::reader& self) -> std::optional<std::pair<int, int>> {
                     const std::optional<events::sensor_size> sensor = self.sensor();
                     if (!sensor) return std::nullopt;
                     return std::pair(sensor->width, sensor->height);
                   })
      .def("next_chunk", &read_chunk, "engine"_a, "Columns, which at the end are empty.")
      .def("warnings", [](const io::reader& self) { return self.warnings(); })
      .def("triggers", &read_triggers)
      .def_prop_ro("num_triggers", &io::reader::num_triggers)
      .def("summarize", &summarize_file)
      .def("read", &read_events, "start_us"_a, "end_us"_a, "index"_a.none());

  nb::class_<io::time_index>(module, "TimeIndex")
      .def(
          "__init__",
          [](io::time_index* self, io::reader& file) {
            const interruptible released;
            new (self) io::time_index(file, detail::throw_if_cancelled);
          },
          "reader"_a)
      .def("held_slice", &read_held_events, "path"_a, "start_us"_a, "end_us"_a)
      .def("fits", &io::time_index::fits, "reader"_a)
      .def_prop_ro("size_bytes", &io::time_index::size_bytes);

  nb::class_<file_stream>(module, "FileStream")
      .def(nb::init<engine&, const recipe&, io::reader&, const io::event_filters&,
                    const io::time_index*, bool>(),
           "engine"_a, "recipe"_a, "reader"_a, "filters"_a, "index"_a.none(), "seeks"_a,
           nb::keep_alive<1, 2>(), nb::keep_alive<1, 4>(), nb::keep_alive<1, 6>())
      .def("write", &file_stream::write, "path"_a, "max_bytes"_a.none())
      .def("next", &file_stream::next, "The next window, or at the end none.")
      .def("stack", &file_stream::stack, "out"_a.none())
      .def("warnings", [](const file_stream& self) { return self.windows.warnings(); })
      .def("report",
           [](const file_stream& self) { return self.sink.report_of(self.windows.report()); });
}

}  // namespace densefold::python
