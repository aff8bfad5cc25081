#pragma once

#include <cstdint>
#include <string_view>
#include <variant>

#include "densefold/context.hpp"
#include "dispatch/buffer.hpp"
#include "dispatch/operations/accumulate.hpp"
#include "dispatch/operations/evt_words.hpp"
#include "dispatch/operations/filter.hpp"
#include "dispatch/operations/finish.hpp"
#include "dispatch/operations/fold.hpp"
#include "dispatch/operations/hats.hpp"
#include "dispatch/operations/prompt.hpp"
#include "dispatch/operations/splat.hpp"
#include "dispatch/operations/stream_step.hpp"

namespace densefold::detail {

/// What to compute. It was validated before it reached a backend. Operations, steps and the outcome
/// also travel to other processes: remote/protocol/fields.hpp must list each of their members.
using operation = std::variant<fold_operation, highest_bit_operation, prompt_operation,
                               survey_operation, accumulate_operation, splat_operation,
                               hats_operation, filter_operation, finish_operation>;

/// How an operation, or a representation made of several, must be given its input.
enum class input_need : std::uint8_t {
  one_pass,     ///< In any number of pushes.
  two_passes,   ///< Twice: a survey, then the accumulation.
  whole_array,  ///< In one push.
};

constexpr input_need need_of(const operation& op) {
  const bool takes_events = std::holds_alternative<survey_operation>(op) ||
                            std::holds_alternative<accumulate_operation>(op);
  return takes_events ? input_need::one_pass : input_need::whole_array;
}

/// Whether the outputs have bytes that the operation leaves alone, and that must be preserved. If
/// the operation is to write to a copy of the outputs, that copy must first be filled from them.
inline bool has_gaps_in_output(const operation& op) {
  const auto* filter = std::get_if<filter_operation>(&op);
  return filter != nullptr && filter->output.has_gaps();
}

/// The results that are too small for a buffer. An operation sets only those that are its own.
struct outcome {
  std::uint64_t hit = 0;
  std::uint64_t num_kept = 0;
  survey_result survey{};
  event_fault fault{};
  event_tally tally{};
  stream_position position{};
  evt_state words{};  ///< The decoder's state after the raw words that were pushed.
};

/// The interface that every backend implements. All computing happens behind it, and a backend
/// knows nothing of the layers above.
class backend {
 public:
  backend() = default;
  backend(const backend&) = delete;
  backend& operator=(const backend&) = delete;
  virtual ~backend() = default;

  /// A string that lives as long as the program.
  virtual std::string_view name() const = 0;
  virtual backend_capabilities capabilities() const { return {}; }

  /// Abandons any operation left unfinished. `op`, `arguments` and the bytes that they name stay
  /// valid until `finish`.
  virtual void begin(const operation& op, buffers arguments) = 0;

  /// The input may be reused as soon as this returns, except in a stream.
  virtual void push(const input& in) = 0;

  /// Takes one step of a stream: see dispatch/operations/stream_step.hpp.
  virtual void step(const stream_step& next, outcome& result) = 0;

  /// Returns when every output is complete.
  virtual void finish(outcome& result) = 0;

  /// `begin`, one `push` and `finish`. A backend may override it with something quicker.
  virtual void run(const operation& op, buffers arguments, const input& in, outcome& result) {
    begin(op, arguments);
    push(in);
    finish(result);
  }
};

/// A backend with memory of its own. Other backends are never given `memory_kind::device`.
class device_backend : public backend {
 public:
  /// Throws `backend_error` if the device can run no operation. It can still allocate and copy.
  virtual void require_kernels() = 0;

  /// Pinned, device or managed memory, which may outlive the backend. Not counted in the costs.
  virtual storage allocate(std::uint64_t size_bytes, memory_kind memory) = 0;

  /// Ordered after earlier work on the backend's stream. Blocks. Not counted in the costs.
  virtual void copy(bytes_view from, mutable_bytes_view to) = 0;
};

}  // namespace densefold::detail
