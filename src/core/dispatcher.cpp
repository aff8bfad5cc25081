#include "core/dispatcher.hpp"

#include <charconv>
#include <cstring>
#include <optional>

#include "core/backends.hpp"
#include "core/fail.hpp"
#include "core/host_mirror.hpp"
#include "core/shared_memory.hpp"

namespace densefold::detail {
namespace {

/// The device in "cuda" or "cuda:N".
std::optional<int> cuda_device_in(std::string_view name) {
  constexpr std::string_view prefix = "cuda:";
  if (name == "cuda") return 0;
  if (!name.starts_with(prefix)) return std::nullopt;
  int device = 0;
  const char* end = name.data() + name.size();
  const auto parsed = std::from_chars(name.data() + prefix.size(), end, device);
  if (parsed.ec != std::errc{} || parsed.ptr != end || device < 0) return std::nullopt;
  return device;
}

}  // namespace

dispatcher::dispatcher(std::string_view name, const context_options& options)
    : name_(name), options_(options) {
  const backend_settings settings{options_, report_.costs};
  if (name == "cpu" || name == "auto") {
    host_ = open_cpu_backend(settings);
  } else if (name == "reference") {
    host_ = open_reference_backend(settings);
  } else if (name == "noop") {
    host_ = open_noop_backend(settings);
  } else if (is_remote(name)) {
    host_ = open_remote_backend(settings, name);
  } else if (const std::optional<int> device = cuda_device_in(name)) {
    gpu_ = open_cuda_backend(settings, *device);
  } else {
    fail<argument_error>("unknown backend \"", name,
                         "\": expected cpu, cuda, cuda:N, auto, reference, noop, unix:PATH or ",
                         "runner:NAME");
  }
  backend* target = host_ ? host_.get() : gpu_.get();
  if (name == "auto") {
    auto_ = std::make_unique<auto_backend>(*this);
    target = auto_.get();
  }
  host_route_ = {target, target->name()};
  report_.backend = host_route_.name;
  if (gpu_ || auto_ || name == "noop") device_route_ = host_route_;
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
  if (!gpu_) gpu_ = open_cuda_backend({options_, report_.costs}, 0);
  return *gpu_;
}

void dispatcher::begin(const operation& op, buffers arguments, memory_kind input_memory) {
  active_ = &select(input_memory == memory_kind::device || touches_device(arguments));
  takes_one_push_ = need_of(op) == input_need::whole_array;
  was_pushed_ = false;
  if (auto_) auto_->expect(input_memory);
  active_->begin(op, arguments);
}

void dispatcher::push(const input& in) {
  if (takes_one_push_ && was_pushed_) {
    fail<argument_error>("this operation needs its whole input in one push");
  }
  was_pushed_ = true;
  active_->push(in);
}

const outcome& dispatcher::step(const stream_step& next) {
  active_->step(next, outcome_);
  return outcome_;
}

const outcome& dispatcher::finish() {
  active_->finish(outcome_);
  return outcome_;
}

void dispatcher::check_output_size(std::string_view call, std::uint64_t size_bytes) const {
  if (size_bytes > options_.max_output_bytes) {
    fail<limit_error>(call, ": the output would take ", size_bytes, " bytes, past the limit of ",
                      options_.max_output_bytes, "; ask for less, or raise max_output_bytes");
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

void dispatcher::download(void* to, const void* from, std::uint64_t size_bytes) {
  copy({from, size_bytes, memory_kind::device}, {to, size_bytes});
  ++report_.costs.to_host.copies;
  report_.costs.to_host.bytes += size_bytes;
}

void dispatcher::copy(bytes_view from, mutable_bytes_view to) {
  if (from.size != to.size) {
    fail<argument_error>("copy: the source has ", from.size, " bytes and the target ", to.size);
  }
  if (from.size == 0) return;
  if (from.memory == memory_kind::device || to.memory == memory_kind::device) {
    gpu().copy(from, to);
  } else {
    std::memmove(to.data, from.data, from.size);
  }
}

}  // namespace densefold::detail
