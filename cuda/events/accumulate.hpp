#pragma once

#include "cuda/events/feed.hpp"
#include "cuda/events/plane_ring.hpp"
#include "cuda/events/stepper.hpp"
#include "cuda/events/sweep.hpp"
#include "cuda/runtime/gpu.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::cuda {

/// A feed of chunks and a ring of planes, driven by known slices or by a stream's steps.
class accumulate_engine {
 public:
  explicit accumulate_engine(gpu& device)
      : feed_(device),
        planes_(device),
        sweep_(device, feed_, planes_),
        stepper_(device, feed_, planes_) {}

  void begin(const accumulate_operation& op, buffers arguments) {
    const buffer& output = arguments[accumulate_operation::output];
    const buffer table = op.remap.has_table() ? arguments[accumulate_operation::table] : buffer{};
    planes_.set_table(table.as<const std::int32_t>());
    is_stream_ = op.slots != 0;
    if (is_stream_) return stepper_.begin(op, output);
    sweep_.begin(op, arguments[accumulate_operation::slices].as<const slice>(), output);
  }

  void push(const input& in) { is_stream_ ? stepper_.push(in) : sweep_.push(in); }

  template <class Step>
  void step(const Step& next, outcome& result) {
    stepper_.step(next, result);
  }

  void finish(outcome& result) { sweep_.finish(result); }

 private:
  event_feed feed_;
  plane_ring planes_;
  sweep sweep_;
  stepper stepper_;
  bool is_stream_ = false;
};

}  // namespace densefold::detail::cuda
