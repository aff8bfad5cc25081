#include "engine.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "base/errors.hpp"
#include "base/spare_blocks.hpp"
#include "cuda_access.hpp"
#include "dispatch/backends.hpp"
#include "dispatch/dispatcher.hpp"

namespace densefold::python {
namespace {

bool names_current_gpu(std::string_view backend) {
  const detail::backend_name wanted(backend);
  return wanted.kind == detail::backend_kind::cuda && !wanted.device;
}

context open_on_stream(std::string_view backend, context_options options, int device,
                       void* cuda_stream) {
  if (cuda_stream != nullptr) {
    options.cuda_stream = cuda_stream;
    options.cuda_device = device;
  }
  return context::open(backend, options);
}

/// Python has checked that the first axis has whole frames of `bits`.
nb::object pack_frames(engine& self, const host_array& frames, std::int32_t bits) {
  const tensor_view counts = view_of(frames, "the frames");
  std::vector<std::int64_t> sizes(counts.shape.begin(), counts.shape.end());
  sizes.at(0) /= std::max(bits, 1);
  tensor result = self.allocate(extents(sizes), dtype::float32, memory_kind::host);
  {
    const gil_released released(has_many_cells(frames.size()));
    events::pack_frames_into(self.ctx, counts, bits, result);
  }
  return to_python(std::move(result), self.device);
}

nb::object copy_array(engine& self, nb::handle array, bool to_device) {
  const borrowed_output source(array);
  tensor result;
  {
    const gil_released released;
    result = tensor(self.ctx, source.view.shape, source.view.dtype,
                    to_device ? memory_kind::device : memory_kind::host);
    self.ctx.copy(source.view.bytes(), result.bytes());
  }
  return to_python(std::move(result), self.device);
}

nb::object allocate_managed(engine& self, std::uint64_t size_bytes) {
  storage memory;
  {
    const gil_released released;
    memory = detail::dispatcher::of(self.ctx).allocate_input(size_bytes, memory_kind::managed);
  }
  const auto [kept, owner] = give_to_python(std::move(memory), memory_kind::managed);
  return to_python({kept->data(), {static_cast<std::int64_t>(size_bytes)}, dtype::uint8}, owner, 0);
}

bool has_repairs(event_tally tally) {
  tally.outside_windows = tally.time_reordered = 0;
  return tally != event_tally{};
}

void bind_reports(nb::module_& module) {
  nb::class_<event_tally>(module, "Tally")
      .def_ro("outside_sensor", &event_tally::outside_sensor)
      .def_ro("outside_windows", &event_tally::outside_windows)
      .def_ro("odd_polarity", &event_tally::odd_polarity)
      .def_ro("time_reordered", &event_tally::time_reordered)
      .def_ro("time_held", &event_tally::time_held)
      .def_ro("time_dropped", &event_tally::time_dropped)
      .def_ro("clock_restarts", &event_tally::clock_restarts)
      .def_ro("saturated", &event_tally::saturated);
  nb::class_<report>(module, "Report")
      .def_ro("backend", &report::backend)
      .def_ro("events", &report::events)
      .def_prop_ro("has_repairs", [](const report& self) { return has_repairs(self.events); })
      .def_prop_ro("bytes_to_device", [](const report& self) { return self.costs.to_device.bytes; })
      .def_prop_ro("bytes_to_host", [](const report& self) { return self.costs.to_host.bytes; })
      .def_prop_ro("allocations", [](const report& self) { return self.costs.allocations; })
      .def_prop_ro("spilled_bytes", [](const report& self) { return self.costs.spilled_bytes; })
      .def_prop_ro("launches", [](const report& self) { return self.costs.launches; })
      .def_prop_ro("waits", [](const report& self) { return self.costs.waits; })
      .def_prop_ro("windows", [](const report& self) {
        std::vector<std::pair<std::int64_t, std::int64_t>> edges;
        edges.reserve(self.windows.size());
        for (const auto& [begin, end] : self.windows) edges.emplace_back(begin, end);
        return edges;
      });
}

}  // namespace

engine::engine(std::string_view backend, std::optional<int> gpu, context_options options)
    : device(gpu                          ? *gpu
             : names_current_gpu(backend) ? detail::current_cuda_device().value_or(0)
                                          : 0),
      cuda_stream(gpu || names_current_gpu(backend) ? make_cuda_stream(device) : nullptr),
      ctx(open_on_stream(backend, std::move(options), device, cuda_stream.get())),
      chooses_gpu(!gpu && ctx.capabilities().may_use_gpu),
      always_waits(cuda_stream || ctx.capabilities().is_remote),
      may_use_gpu(cuda_stream || ctx.capabilities().may_use_gpu) {
  if (!ctx.capabilities().computes)
    throw argument_error("the noop backend computes nothing; choose another");
}

engine::~engine() {
  const gil_released released(may_use_gpu);
  const context closed = std::move(ctx);
}

bool engine::has_been_left() const {
  const std::optional<int> own = ctx.options().cuda_device;
  return chooses_gpu && own && own != detail::current_cuda_device().value_or(*own);
}

tensor engine::allocate(const extents& shape, dtype type, memory_kind memory) {
  const std::uint64_t size_bytes = shape.num_elements() * size_of(type);
  if (size_bytes > ctx.options().max_output_bytes) {
    detail::fail<limit_error>("the output would take ", size_bytes, " bytes, past the limit of ",
                              ctx.options().max_output_bytes, "; ask for less, or raise ",
                              detail::option("max_output_bytes"));
  }
  return {ctx, shape, type, memory};
}

void bind_engine(nb::module_& module) {
  using namespace nb::literals;
  bind_reports(module);

  nb::class_<backend_info>(module, "BackendInfo")
      .def_ro("name", &backend_info::name)
      .def_ro("available", &backend_info::available)
      .def_ro("computes", &backend_info::computes)
      .def_ro("detail", &backend_info::detail);
  module.def("list_backends", &list_backends, nb::call_guard<gil_released>());
  module.def("keep_few_spare_blocks", &detail::keep_few_spare_blocks);
  module.attr("MAX_OUTPUT_BYTES") = context_options{}.max_output_bytes;
  module.attr("MAX_WINDOWS") = context_options{}.max_windows;
  module.attr("MAX_BUFFERED_EVENTS") = context_options{}.max_buffered_events;

  nb::class_<engine> engines(module, "Engine");
  engines
      .def(
          "__init__",
          [](engine* self, std::string_view backend, std::optional<int> gpu, unsigned threads,
             std::uint64_t max_output_bytes, std::uint64_t max_windows, bool is_managed,
             std::uint64_t budget_bytes, std::uint64_t max_buffered_events, int cells) {
            const gil_released released(gpu.has_value() || detail::backend_name(backend).kind !=
                                                               detail::backend_kind::cpu);
            new (self) engine(backend, gpu,
                              {.threads = threads,
                               .max_output_bytes = max_output_bytes,
                               .max_windows = max_windows,
                               .memory = is_managed ? gpu_memory::managed : gpu_memory::device,
                               .budget_bytes = budget_bytes,
                               .max_buffered_events = max_buffered_events,
                               .cells = static_cast<gpu_cells>(cells)});
          },
          "backend"_a, "gpu"_a, "threads"_a, "max_output_bytes"_a, "max_windows"_a, "is_managed"_a,
          "budget_bytes"_a, "max_buffered_events"_a, "cells"_a)
      .def_prop_ro("cuda_stream",
                   [](const engine& self) {
                     return reinterpret_cast<std::uintptr_t>(self.cuda_stream.get());
                   })
      .def_prop_ro("has_been_left", &engine::has_been_left)
      .def_prop_ro("has_repairs",
                   [](const engine& self) { return has_repairs(self.ctx.last_report().events); })
      .def("report", [](const engine& self) { return self.ctx.last_report(); })
      .def("sample_reports", [](const engine& self) { return self.sample_reports; })
      .def("pack_frames", &pack_frames, "frames"_a, "bits"_a)
      .def("allocate_managed", &allocate_managed, "size_bytes"_a, "As a NumPy array of bytes.")
      .def("copy", &copy_array, "array"_a, "to_device"_a);
  bind_calls(module, engines);
}

}  // namespace densefold::python
