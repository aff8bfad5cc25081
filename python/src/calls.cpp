// Calls and batches on whole arrays: those that block, and those that only queue on a GPU.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "cuda_access.hpp"
#include "densefold/events/queue.hpp"
#include "engine.hpp"
#include "events/plan/call.hpp"

namespace densefold::python {
namespace {

/// The samples of a batch, with the settings that are their own.
struct sample_batch {
  sample_batch(const std::vector<const borrowed_events*>& samples, std::vector<std::int64_t> starts,
               std::vector<std::int64_t> ends, std::vector<events::transform> own_transforms,
               bool is_time_first, const events::augment& steps, std::uint64_t given_seed,
               std::vector<events::draw> own_draws)
      : start_us(std::move(starts)),
        end_us(std::move(ends)),
        transforms(std::move(own_transforms)),
        time_first(is_time_first),
        augment(steps),
        seed(given_seed),
        draws(std::move(own_draws)) {
    views.reserve(samples.size());
    for (const borrowed_events* each : samples) views.push_back(each->view);
  }

  events::batch_options options() const {
    return {start_us, end_us, transforms, time_first, augment, seed, draws};
  }

  std::vector<events::view> views;
  std::vector<std::int64_t> start_us;
  std::vector<std::int64_t> end_us;
  std::vector<events::transform> transforms;
  bool time_first;
  events::augment augment;
  std::uint64_t seed;
  std::vector<events::draw> draws;
};

/// Plans the call, and runs it into `output_for(call)`. It keeps the GIL unless the call is long.
void run(engine& self, const recipe& what, const events::view& events,
         std::optional<dtype> fallback, const auto& output_for) {
  std::optional<interruptible> released;
  if (self.always_waits || has_many_events(events.size)) released.emplace();
  detail::job_call& call = detail::planned_call(self.ctx, {{&events, 1}, what.options}, fallback);
  if (!released && has_many_cells(call.shape().num_elements())) released.emplace();
  call.run(detail::dispatcher::of(self.ctx), output_for(call));
}

nb::object compute(engine& self, const recipe& what, const borrowed_events& events) {
  tensor result;
  run(self, what, events.view, {}, [&](detail::job_call& call) {
    return mutable_tensor_view(result = call.allocate(self.ctx));
  });
  return to_python(std::move(result), self.device);
}

void compute_into(engine& self, const recipe& what, const borrowed_events& events, nb::handle out) {
  const borrowed_output target(out);
  run(self, what, events.view, target.view.dtype, [&](detail::job_call& call) {
    call.check(detail::dispatcher::of(self.ctx), target.view);
    return target.view;
  });
}

nb::object compute_batch(engine& self, const recipe& what, const sample_batch& batch,
                         nb::handle out) {
  if (!out.is_none()) {
    const borrowed_output target(out);
    {
      const interruptible released;
      events::batch_into(self.ctx, batch.views, what.options, target.view, &self.sample_reports,
                         batch.options());
    }
    return nb::none();
  }
  tensor result;
  {
    const interruptible released;
    result =
        events::batch(self.ctx, batch.views, what.options, &self.sample_reports, batch.options());
  }
  return to_python(std::move(result), self.device);
}

/// A call on an engine's stream.
struct queued_call {
  void hold(std::uintptr_t stream) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    follow_mark(reinterpret_cast<void*>(stream), device, end.get());
  }

  events::pending done;
  int device;
  std::shared_ptr<void> end;
  /// The host has waited for the GPU in it anyway, or might change its input while it runs.
  bool should_be_waited_for;
};

/// `enqueue()` makes a tensor, and `enqueue_into(view)` fills one. Returns the new tensor, if there
/// is one, and the call.
std::pair<nb::object, queued_call> queue(engine& self, nb::handle out, const auto& enqueue,
                                         const auto& enqueue_into) {
  // Nothing here would keep a graph's scratch for as long as the graph lives.
  if (is_capturing(self.cuda_stream.get(), self.device)) {
    throw argument_error("a call from Python cannot be captured in a CUDA graph");
  }
  std::optional<borrowed_output> target;
  if (!out.is_none()) target.emplace(out);
  tensor result;
  std::optional<queued_call> call;
  {
    const interruptible released;
    events::queued_tensor made =
        target ? events::queued_tensor{{}, enqueue_into(target->view)} : enqueue();
    result = std::move(made.values);
    call = {std::move(made.done), self.device, mark_stream(self.cuda_stream.get(), self.device),
            self.ctx.last_report().costs.waits > 0 ||
                detail::dispatcher::of(self.ctx).has_lent_host_memory()};
  }
  return {target ? nb::none() : to_python(std::move(result), self.device), *std::move(call)};
}

auto queue_one(engine& self, const recipe& what, const borrowed_events& events, nb::handle out) {
  return queue(
      self, out, [&] { return events::enqueue(self.ctx, events.view, what.options); },
      [&](const mutable_tensor_view& target) {
        return events::enqueue_into(self.ctx, events.view, what.options, target);
      });
}

auto queue_batch(engine& self, const recipe& what, const sample_batch& batch, nb::handle out) {
  return queue(
      self, out,
      [&] {
        return events::enqueue_batch(self.ctx, batch.views, what.options, {}, batch.options());
      },
      [&](const mutable_tensor_view& target) {
        return events::enqueue_batch_into(self.ctx, batch.views, what.options, target, {},
                                          batch.options());
      });
}

}  // namespace

void bind_calls(nb::module_& module, nb::class_<engine>& engines) {
  using namespace nb::literals;
  nb::class_<sample_batch>(module, "Batch")
      .def(nb::init<const std::vector<const borrowed_events*>&, std::vector<std::int64_t>,
                    std::vector<std::int64_t>, std::vector<events::transform>, bool,
                    const events::augment&, std::uint64_t, std::vector<events::draw>>(),
           "samples"_a, "start_us"_a, "end_us"_a, "transforms"_a, "time_first"_a, "augment"_a,
           "seed"_a, "draws"_a, nb::keep_alive<1, 2>());

  nb::class_<queued_call>(module, "Pending")
      .def_ro("should_be_waited_for", &queued_call::should_be_waited_for)
      .def("is_done", [](const queued_call& self) { return self.done.is_done(); })
      .def("hold", &queued_call::hold, "stream"_a,
           "Holds the stream's later work until it is done.")
      .def(
          "wait", [](const queued_call& self) -> report { return self.done.wait(); },
          nb::call_guard<gil_released>())
      .def("sample_reports", [](const queued_call& self) { return self.done.sample_reports(); });

  engines.def("compute", &compute)
      .def("compute_into", &compute_into)
      .def("compute_batch", &compute_batch, "recipe"_a, "batch"_a, "out"_a.none())
      .def("queue", &queue_one, "recipe"_a, "events"_a, "out"_a.none())
      .def("queue_batch", &queue_batch, "recipe"_a, "batch"_a, "out"_a.none());
}

}  // namespace densefold::python
