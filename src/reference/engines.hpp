#pragma once

// The reference backend's engines: plain loops on one thread, against which every other backend is
// tested. Each is defined in the file named for its job.

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/host_memory.hpp"
#include "dispatch/backend.hpp"
#include "dispatch/backends.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail::reference {

/// The definition of the fold, one bit at a time.
struct fold_engine {
  explicit fold_engine(backend_settings&) {}

  static void run(const fold_operation& op, buffers arguments, const input& in, outcome& result);
};

struct prompt_engine {
  explicit prompt_engine(backend_settings&) {}

  static void run(const prompt_operation& op, buffers arguments, const input& in, outcome& result);
};

struct fleet_engine {
  explicit fleet_engine(backend_settings&) {}

  static void run(const fleet_operation& op, buffers arguments, const input& in, outcome& result);
};

struct highest_bit_engine {
  explicit highest_bit_engine(backend_settings&) {}

  static void run(const highest_bit_operation& op, buffers arguments, const input& in,
                  outcome& result);
};

/// Surveys every event, with no shortcuts.
struct survey_engine {
  explicit survey_engine(backend_settings&) {}

  static void run(const survey_operation& op, buffers arguments, const input& in, outcome& result);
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

  void run(const splatter& splat, dtype type, void* output);
  void rectify(const rectifier& rule, const double* plain, std::uint64_t bins, dtype type,
               void* output);

 private:
  call_costs& costs_;
  host_scratch sums_;
};

class hats_engine {
 public:
  explicit hats_engine(backend_settings& settings) : costs_(settings.costs) {}

  void run(const hats_rule& op, const pixel_mover& mover, const event_reader& events, dtype type,
           void* output);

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
