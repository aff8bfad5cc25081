#pragma once

// The engines that fit in one file each: survey.cu, splat.cu, hats.cu, filter.cu and finish.cu.

#include "base/host_memory.hpp"
#include "cuda/accumulate/feed.hpp"
#include "cuda/runtime/gpu.hpp"
#include "dispatch/backend.hpp"
#include "dispatch/host_survey.hpp"

namespace densefold::detail::cuda {

/// Surveys events where they already are. Events on the host are not worth uploading twice.
class survey_engine {
 public:
  explicit survey_engine(gpu& device) : device_(device), feed_(device) {}

  void begin(const survey_operation& op, buffers arguments);
  void push(const input& in);
  void finish(outcome& result);

 private:
  enum class place : std::uint8_t { undecided, host, device };

  place place_for(const input& in) const;
  bool may_restart() const { return op_.rules.time_jump == events::on_time_jump::restart; }

  gpu& device_;
  event_feed feed_;
  host_survey on_host_;
  survey_operation op_;
  place place_ = place::undecided;  ///< Chosen by the first push that has events.
};

// These four need all of their input and output on the device at once, within the budget.

class splat_engine {
 public:
  explicit splat_engine(gpu& device) : device_(device) {}

  void run(const splat_operation& op, buffers arguments, const input& in, outcome&);

 private:
  gpu& device_;
};

class hats_engine {
 public:
  explicit hats_engine(gpu& device) : device_(device) {}

  void run(const hats_operation& op, buffers arguments, const input& in, outcome&);

 private:
  gpu& device_;
};

class filter_engine {
 public:
  explicit filter_engine(gpu& device) : device_(device) {}

  void run(const filter_operation& op, buffers arguments, const input& in, outcome& result);

 private:
  gpu& device_;
};

class finish_engine {
 public:
  explicit finish_engine(gpu& device) : device_(device) {}

  void run(const finish_operation& op, buffers arguments, const input& in, outcome&);

 private:
  gpu& device_;
  host_scratch tile_scratch_;
};

}  // namespace densefold::detail::cuda
