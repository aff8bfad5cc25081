#include "dispatch/dispatcher.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <optional>
#include <utility>

#include "base/errors.hpp"
#include "base/shared_memory.hpp"
#include "dispatch/backends.hpp"
#include "dispatch/buffer.hpp"
#include "dispatch/host_mirror.hpp"

namespace densefold::detail {

backend_name::backend_name(std::string_view name) {
  using enum backend_kind;
  constexpr std::string_view gpu_prefix = "cuda:";
  constexpr std::array<std::pair<std::string_view, backend_kind>, 5> kinds{
      {{"cpu", cpu},
       {"cuda", cuda},
       {"auto", automatic},
       {"reference", reference},
       {"noop", noop}}};
  for (const auto& [known, its_kind] : kinds) {
    if (name == known) kind = its_kind;
  }
  if (name.starts_with(server_prefix) || name.starts_with(runner_prefix)) kind = remote;
  if (!name.starts_with(gpu_prefix)) return;
  int number = 0;
  const char* end = name.data() + name.size();
  const auto parsed = std::from_chars(name.data() + gpu_prefix.size(), end, number);
  if (parsed.ec != std::errc{} || parsed.ptr != end || number < 0) return;
  kind = cuda;
  device = number;
}

dispatcher::dispatcher(std::string_view name, context_options options, const thread_pool& pool)
    : name_(name),
      options_(std::move(options)),
      pool_(pool.counted_in(&report_.costs)),
      guard_(options_, report_.costs, backend_name(name).kind == backend_kind::cuda) {
  const backend_settings settings{options_, report_.costs, pool_};
  const backend_name wanted(name);
  if (const std::optional<int> given = options_.cuda_device;
      given && (*given < 0 || *given != wanted.device.value_or(*given))) {
    fail<argument_error>(setting("cuda_device", *given), ", which the backend ", name,
                         " cannot use");
  }
  switch (wanted.kind) {
    case backend_kind::automatic: auto_ = std::make_unique<auto_backend>(*this); [[fallthrough]];
    case backend_kind::cpu: host_ = open_cpu_backend(settings); break;
    case backend_kind::reference: host_ = open_reference_backend(settings); break;
    case backend_kind::noop: host_ = open_noop_backend(settings); break;
    case backend_kind::remote: host_ = open_remote_backend(settings, name); break;
    case backend_kind::cuda:
      if (wanted.device) options_.cuda_device = wanted.device;
      gpu().require_kernels();
      break;
    case backend_kind::unknown:
      fail<argument_error>("unknown backend \"", name,
                           "\": expected cpu, cuda, cuda:N, auto, reference, noop, unix:PATH or ",
                           "runner:NAME");
  }
  backend* target = host_ ? host_.get() : gpu_.get();
  if (auto_) {
    target = auto_.get();
    guard_.suspect(memory_guard::suspicion::once_cuda_has_started);
  }
  const bool touches_no_memory = wanted.kind == backend_kind::noop;
  if (touches_no_memory) guard_.switch_off();
  if (options_.cuda_stream) guard_.suspect(memory_guard::suspicion::always);
  host_route_ = {target, target->name()};
  report_.backend = host_route_.name;
  if (gpu_ || auto_ || touches_no_memory) device_route_ = host_route_;
}

const dispatcher::route& dispatcher::device_route() {
  if (device_route_.target == nullptr) device_route_ = {&mirror(), host_->name()};
  return device_route_;
}

backend& dispatcher::mirror() {
  if (!mirror_) mirror_ = open_host_mirror(*host_, gpu(), report_.costs);
  return *mirror_;
}

device_backend& dispatcher::gpu() {
  if (!gpu_) {
    const int device =
        options_.cuda_device ? *options_.cuda_device : current_cuda_device().value_or(0);
    gpu_ = open_cuda_backend({options_, report_.costs, pool_}, device);
    options_.cuda_device = device;
    guard_.suspect(memory_guard::suspicion::always);
  }
  return *gpu_;
}

// The caller's labels choose the backend, so managed memory labelled `device` stays with the GPU.
const outcome& dispatcher::run_guarded(const operation& op, buffers arguments, const input& in) {
  hold_host_for(std::max(guard_.check(arguments, &located_arguments_),
                         guard_.check(in.parts, &located_parts_)));
  select(touches_device(arguments) || touches_device(in.parts))
      .run(op, located_arguments_, {located_parts_, in.encoding, in.events}, outcome_);
  throw_if_cancelled();
  return outcome_;
}

void dispatcher::begin(const operation& op, buffers arguments, memory_kind input_memory) {
  work_before_step_ = work_before_output_ = guard_.check(arguments, &located_arguments_);
  hold_host_for(work_before_output_);
  active_ = &select(input_memory == memory_kind::device || touches_device(arguments));
  takes_one_push_ = need_of(op) == input_need::whole_array;
  was_pushed_ = false;
  active_->begin(op, located_arguments_);
}

void dispatcher::push(const input& in) {
  if (takes_one_push_ && was_pushed_) {
    fail<argument_error>("this operation needs its whole input in one push");
  }
  work_before_step_ = std::max(work_before_output_, guard_.check(in.parts, &located_parts_));
  hold_host_for(work_before_step_);
  was_pushed_ = true;
  located_input_ = {located_parts_, in.encoding, in.events};
  active_->push(located_input_);
  throw_if_cancelled();
}

// Between two steps, a stream's callback may have queued more work.
const outcome& dispatcher::step(const stream_step& next) {
  hold_host_for(work_before_step_);
  active_->step(next, outcome_);
  throw_if_cancelled();
  return outcome_;
}

const outcome& dispatcher::finish() {
  hold_host_for(work_before_output_);
  active_->finish(outcome_);
  throw_if_cancelled();
  return outcome_;
}

void dispatcher::check_output_size(std::string_view call, std::uint64_t size_bytes) const {
  if (size_bytes > options_.max_output_bytes) {
    fail<limit_error>(during(call), "the output would take ", size_bytes,
                      " bytes, past the limit of ", options_.max_output_bytes,
                      "; ask for less, or raise ", option("max_output_bytes"));
  }
}

void dispatcher::admit_output(std::string_view call, std::uint64_t size_bytes) {
  check_output_size(call, size_bytes);
  ++report_.costs.allocations;
}

storage dispatcher::allocate(std::uint64_t size_bytes, memory_kind memory) {
  if (memory == memory_kind::host) return allocate_host(size_bytes);
  if (memory == memory_kind::shared) return allocate_shared(size_bytes);
  return gpu().allocate(size_bytes, memory);
}

void dispatcher::reserve(storage& room, std::uint64_t size_bytes, memory_kind memory) {
  if (room.size_bytes() >= size_bytes && room.memory() == memory) return;
  ++report_.costs.allocations;
  room = {};
  room = allocate(size_bytes, memory);
}

void dispatcher::copy(bytes_view from, mutable_bytes_view to) {
  if (from.size != to.size) {
    fail<argument_error>("copy: the source has ", from.size, " bytes and the target ", to.size);
  }
  if (from.size == 0) return;
  const std::array ends{to_read(from.data, from.size, from.memory),
                        to_write(to.data, to.size, to.memory)};
  if (!touches_device(ends)) {
    guard_.acquire(ends);
    std::memmove(to.data, from.data, from.size);
    return;
  }
  guard_.check(ends);
  gpu().copy(from, to);
  count_blocking_copy(report_.costs, ends[0], ends[1]);
}

}  // namespace densefold::detail
