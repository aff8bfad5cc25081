#include "core/auto_backend.hpp"

#include <unistd.h>

#include <algorithm>

#include "core/dispatcher.hpp"
#include "core/thread_count.hpp"
#include "densefold/error.hpp"

namespace densefold::detail {
namespace {

// Timed on one host with an H100; docs/memory.md says how. Kernels hide behind the copies.
constexpr double cpu_seconds_per_item = 5.5e-9;    // An event or a raw word, on one thread.
constexpr double staged_bytes_per_second = 3.3e9;  // From pageable memory, on one thread.
constexpr double max_speedup_from_threads = 4;     // Of either.
constexpr double bus_bytes_per_second = 22e9;      // Half of what was timed, to suit PCIe 4.
constexpr double gpu_seconds_per_push = 100e-6;
constexpr double gpu_start_seconds = 0.3;
/// Input and output together. Two copies of so little cost no more than three launches.
constexpr std::uint64_t small_fold_bytes = std::uint64_t{128} << 10;

const pid_t process_that_loaded_us = getpid();

template <class Predicate>
std::uint64_t bytes_where(buffers list, Predicate counts) {
  std::uint64_t size_bytes = 0;
  for (const buffer& each : list) size_bytes += counts(each) ? each.size_bytes : 0;
  return size_bytes;
}

bool crosses_bus(const buffer& each) { return each.memory != memory_kind::managed; }

bool comes_from_cuda(memory_kind memory) {
  return memory == memory_kind::pinned || memory == memory_kind::managed;
}

bool is_single_fold(const operation& op, buffers arguments) {
  if (const auto* fold = std::get_if<fold_operation>(&op)) return !fold->is_batch;
  if (std::holds_alternative<prompt_operation>(op)) {
    return arguments[prompt_operation::requests].size_bytes == sizeof(prompt_request);
  }
  return std::holds_alternative<highest_bit_operation>(op);
}

bool is_small_fold(const operation& op, buffers arguments, const input& in) {
  if (!is_single_fold(op, arguments)) return false;
  return bytes_where(in.parts, [](const buffer&) { return true; }) +
             bytes_where(arguments, [](const buffer& each) { return each.is_output; }) <=
         small_fold_bytes;
}

std::uint64_t items_pushed(const input& in) {
  if (!is_raw(in.encoding) || in.parts.empty()) return in.events.count;
  return in.parts[0].size_bytes /
         (in.encoding == encoding::evt2 ? sizeof(evt2::word) : sizeof(evt3::word));
}

}  // namespace

auto_backend::auto_backend(dispatcher& owner)
    : owner_(owner),
      speedup_(std::min<double>(thread_count(owner.options().threads), max_speedup_from_threads)) {}

bool auto_backend::is_worth_the_gpu(const accumulate_operation& op, const buffer& output,
                                    const input& in) {
  const auto items = static_cast<double>(items_pushed(in));
  if (has_given_up_on_gpu_ || items == 0) return false;
  const double pushes = std::max(static_cast<double>(op.expected_events) / items, 1.0);
  const auto bytes_up = static_cast<double>(bytes_where(in.parts, crosses_bus));
  const auto bytes_down = static_cast<double>(bytes_where({&output, 1}, crosses_bus));
  const double rate_up = comes_from_cuda(in.parts[0].memory) ? bus_bytes_per_second
                                                             : staged_bytes_per_second * speedup_;
  const double on_cpu = pushes * items * cpu_seconds_per_item / speedup_;
  const double on_gpu =
      pushes * (gpu_seconds_per_push + bytes_up / rate_up) + bytes_down / bus_bytes_per_second;
  if (on_gpu >= on_cpu) return false;
  // A child cannot use its parent's CUDA, and a pool of workers should not each start their own.
  if (getpid() != process_that_loaded_us) return false;

  // Starting once the losses equal its cost never wastes more than that cost again.
  forgone_seconds_ += on_cpu - on_gpu;
  return owner_.has_gpu() || comes_from_cuda(in.parts[0].memory) ||
         forgone_seconds_ >= gpu_start_seconds;
}

template <class Start>
void auto_backend::place(const operation& op, buffers arguments, const input& in,
                         bool is_input_on_device, const Start& start) {
  const auto start_on = [&](backend& target) {
    owner_.report().backend = target.name();
    start(target);
  };
  if (is_input_on_device || touches_device(arguments)) {
    return start_on(is_small_fold(op, arguments, in) ? owner_.mirror() : owner_.gpu());
  }
  // A fold or a survey reads its input faster than the bus could carry it.
  const auto* accumulation = std::get_if<accumulate_operation>(&op);
  if (accumulation != nullptr &&
      is_worth_the_gpu(*accumulation, arguments[accumulate_operation::output], in)) {
    try {
      return start_on(owner_.gpu());
    } catch (const backend_error&) {
      has_given_up_on_gpu_ = true;
    } catch (const limit_error&) {
      // A smaller call may still fit, unless there was no room even to start.
      has_given_up_on_gpu_ = !owner_.has_gpu();
    }
  }
  start_on(owner_.host());
}

void auto_backend::run(const operation& op, buffers arguments, const input& in, outcome& result) {
  place(op, arguments, in, touches_device(in.parts),
        [&](backend& target) { target.run(op, arguments, in, result); });
}

void auto_backend::begin(const operation& op, buffers arguments) {
  op_ = op;
  arguments_ = arguments;
  chosen_ = nullptr;
}

void auto_backend::begin_with(const input* first_push) {
  place(op_, arguments_, first_push != nullptr ? *first_push : input{},
        input_memory_ == memory_kind::device, [&](backend& target) {
          target.begin(op_, arguments_);
          chosen_ = &target;
          if (first_push != nullptr) target.push(*first_push);
        });
}

void auto_backend::push(const input& in) {
  if (chosen_ == nullptr) return begin_with(&in);
  chosen_->push(in);
}

void auto_backend::step(const stream_step& next, outcome& result) {
  if (chosen_ == nullptr) begin_with(nullptr);
  chosen_->step(next, result);
}

void auto_backend::finish(outcome& result) {
  if (chosen_ == nullptr) begin_with(nullptr);
  chosen_->finish(result);
}

}  // namespace densefold::detail
