#pragma once

// The reference backend's engines: plain loops on one thread, against which every other backend is
// tested. Each is defined in the file named for its job.

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "base/host_memory.hpp"
#include "dispatch/backend.hpp"
#include "dispatch/backends.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail::reference {

/// The definition of the fold, one bit at a time.
class fold_engine {
 public:
  explicit fold_engine(backend_settings&) {}

  void begin(const fold_operation& op, buffers arguments);
  void push(const input& in);
  void finish(outcome& result) const { result.hit = hit_; }

 private:
  fold_operation op_;
  buffers arguments_;
  std::uint64_t hit_ = 0;
};

class prompt_engine {
 public:
  explicit prompt_engine(backend_settings&) {}

  void begin(const prompt_operation& op, buffers arguments) {
    op_ = op;
    arguments_ = arguments;
  }
  void push(const input& in);
  void finish(outcome&) const {}

 private:
  prompt_operation op_;
  buffers arguments_;
};

class highest_bit_engine {
 public:
  explicit highest_bit_engine(backend_settings&) {}

  void begin(const highest_bit_operation& op, buffers) { num_bits_ = op.num_bits; }
  void push(const input& in);
  void finish(outcome& result) const { result.hit = hit_; }

 private:
  std::uint64_t num_bits_ = 0;
  std::uint64_t hit_ = 0;
};

/// Surveys every event, with no shortcuts.
class survey_engine {
 public:
  explicit survey_engine(backend_settings&) {}

  void begin(const survey_operation& op, buffers);
  void push(const input& in);
  void finish(outcome& result) const { result.survey = result_; }

 private:
  event_rules rules_;
  survey_result result_;
  event_clock clock_;
  bool started_ = false;
  bool faulted_ = false;
};

/// Adds one event at a time, into an int64 for every cell of every output. It also does streams.
class accumulate_engine {
 public:
  explicit accumulate_engine(backend_settings& settings) : costs_(settings.costs) {}

  void begin(const accumulate_operation& op, buffers arguments);
  void push(const input& in);
  void finish(outcome& result);

  void step(const open_step& next, outcome& result);
  void step(const take_step& next, outcome& result);
  void step(const close_step& next, outcome& result);
  void step(const tick_step& next, outcome& result);

 private:
  template <class Format>
  event_reader decode(const buffer& words);
  stream_position take(std::int64_t until);
  void add_to_slices(const checked_event& event, std::int64_t key);
  void add(const checked_event& event, std::uint64_t slice_index);
  void close_oldest();

  const slice& slice_at(std::uint64_t k) const { return slices_[k % slices_.size()]; }
  /// There is one extra plane, for what the last slice passes on to the next.
  std::span<std::int64_t> plane(std::uint64_t k) const {
    return cells_.subspan(k % (slices_.size() + 1) * op_.values(), op_.values());
  }

  call_costs& costs_;
  host_scratch scratch_;
  accumulate_operation op_;
  pixel_mover mover_;
  std::vector<slice> slices_;
  buffer output_;
  std::span<std::int64_t> cells_;
  std::uint64_t num_opened_ = 0;
  std::uint64_t num_closed_ = 0;

  evt_state words_;
  std::vector<plain_event> decoded_;
  event_reader lent_;
  std::uint64_t next_lent_ = 0;

  bool has_started_ = false;
  event_clock clock_;
  event_tally tally_;
  event_fault fault_;
  std::uint64_t num_taken_ = 0;
};

/// Reserves `size` values in `scratch`, and sets each to `value`.
template <class T>
std::span<T> filled(host_scratch& scratch, call_costs& costs, std::uint64_t size, T value) {
  const std::span values(scratch.reserve<T>(size, costs), size);
  std::ranges::fill(values, value);
  return values;
}

class splat_engine {
 public:
  explicit splat_engine(backend_settings& settings) : costs_(settings.costs) {}

  void run(const splat_operation& op, buffers arguments, const input& in, outcome&);

 private:
  call_costs& costs_;
  host_scratch sums_;
};

class hats_engine {
 public:
  explicit hats_engine(backend_settings& settings) : costs_(settings.costs) {}

  void run(const hats_operation& op, buffers arguments, const input& in, outcome&);

 private:
  call_costs& costs_;
  host_scratch sums_;
  host_scratch sizes_;
  host_scratch links_;
};

class filter_engine {
 public:
  explicit filter_engine(backend_settings& settings) : costs_(settings.costs) {}

  void run(const filter_operation& op, buffers arguments, const input& in, outcome& result);

 private:
  call_costs& costs_;
  host_scratch passes_;
  host_scratch latest_;
};

}  // namespace densefold::detail::reference
