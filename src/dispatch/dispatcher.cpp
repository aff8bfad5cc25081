#include "dispatch/dispatcher.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>

#include "base/errors.hpp"
#include "base/shared_memory.hpp"
#include "base/text.hpp"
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
  const int number = integer_in<int>(name.substr(gpu_prefix.size())).value_or(-1);
  if (number < 0) return;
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

pending_work dispatcher::locate(buffers arguments, const input& in) {
  const pending_work work = std::max(guard_.check(arguments, &located_arguments_),
                                     guard_.check(in.parts, &located_parts_));
  located_input_ = in;
  located_input_.parts = located_parts_;
  return work;
}

// The caller's labels choose the backend, so managed memory labelled `device` stays with the GPU.
const outcome& dispatcher::run_guarded(const operation& op, buffers arguments, const input& in) {
  hold_host_for(locate(arguments, in));
  select(touches_device(arguments) || touches_device(in.parts))
      .run(op, located_arguments_, located_input_, outcome_);
  throw_if_cancelled();
  return outcome_;
}

dispatcher::queue_scope::queue_scope(dispatcher& owner, std::optional<void*> cuda_stream)
    : owner_(owner), own_stream_(owner.options_.cuda_stream) {
  // The null stream is the default one. A context with no GPU must not be made to start CUDA.
  if (!cuda_stream && !own_stream_ && !owner.host_) cuda_stream = nullptr;
  if (cuda_stream) owner.options_.cuda_stream = cuda_stream;
  owner.is_queuing_ = true;
}

dispatcher::queue_scope::~queue_scope() {
  owner_.options_.cuda_stream = own_stream_;
  owner_.is_queuing_ = false;
}

std::shared_ptr<job_ticket> dispatcher::enqueue(const operation& job, buffers arguments,
                                                const input& in) {
  const bool is_on_device = touches_device(arguments) || touches_device(in.parts);
  if (host_ && !(auto_ && is_on_device && auto_->has_kernels())) {
    run(job, arguments, in);
    return nullptr;
  }
  if (!options_.cuda_stream) options_.cuda_stream = nullptr;
  locate(arguments, in);
  report_.backend = gpu().name();
  gpu().allow_spills(true);
  return gpu().enqueue(std::get<job_operation>(job), located_arguments_, located_input_);
}

bool dispatcher::has_lent_host_memory() const {
  const auto is_lent = [](const buffer& each) {
    return each.memory == memory_kind::pinned || each.memory == memory_kind::managed;
  };
  return std::ranges::any_of(located_parts_, is_lent) ||
         std::ranges::any_of(located_arguments_, is_lent);
}

void dispatcher::begin(const job_operation& job, buffers arguments, memory_kind input_memory) {
  work_before_pull_ = work_before_output_ = guard_.check(arguments, &located_arguments_);
  hold_host_for(work_before_output_);
  active_ = &select(input_memory == memory_kind::device || touches_device(arguments));
  active_->begin(job, located_arguments_);
}

void dispatcher::push(const input& in) {
  work_before_pull_ = std::max(work_before_output_, guard_.check(in.parts, &located_parts_));
  hold_host_for(work_before_pull_);
  located_input_ = {located_parts_, in.encoding, in.events};
  active_->push(located_input_);
}

// Between two pulls, a stream's callback may have queued more work.
void dispatcher::pull(const pull_request& request, stream_progress& progress) {
  hold_host_for(work_before_pull_);
  active_->pull(request, progress);
  throw_if_cancelled();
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
  return gpu().allocate(size_bytes, memory, is_queuing_ && options_.cuda_stream);
}

storage dispatcher::allocate_input(std::uint64_t size_bytes, memory_kind memory) {
  return memory == memory_kind::managed ? gpu().allocate_input(size_bytes)
                                        : allocate(size_bytes, memory);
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
