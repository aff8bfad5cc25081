#pragma once

// What a backend on the host brings to a job. The code beside this file does the rest.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "dispatch/backends.hpp"
#include "dispatch/job/stream.hpp"

namespace densefold::detail {

/// A job's arguments for one sample or one segment, with their addresses resolved.
struct job_data {
  std::byte* output = nullptr;
  placement* placements = nullptr;  ///< Null if they are not wanted.
  time_list times{};
  const float* map = nullptr;
  const std::int32_t* table = nullptr;
  const augmentation* augment = nullptr;  ///< Null unless the job `is_augmented`.

  static job_data of(buffers arguments, std::uint32_t table) {
    const std::span times = arguments[job_operation::times].as<const std::int64_t>();
    const std::span map = arguments[job_operation::map].as<const float>();
    return {arguments[job_operation::output].data,
            arguments[job_operation::placements].as<placement>().data(),
            {times.data(), times.size()},
            map.empty() ? nullptr : map.data(),
            arguments[job_operation::first_table + table].as<const std::int32_t>().data(),
            arguments[job_operation::augments].as<const augmentation>().data()};
  }

  /// For the job's window in this slot.
  job_data for_window(const job_operation& job, std::uint64_t slot) const {
    job_data own = *this;
    own.output += slot * job.segment_values() * size_of(job.output_type());
    own.placements = nullptr;
    return own;
  }
};

/// Some events on their way from a perturbation to the cells. It stays in the cache.
struct perturbed_block {
  static constexpr std::size_t room = 1024;
  /// The x of an event that is dropped, which is outside every sensor.
  static constexpr std::uint16_t dropped = UINT16_MAX;

  /// Event i came with the index `indices[i]`, or if there are none `first_index + i`.
  const std::uint64_t* indices;
  std::uint64_t first_index;

  std::int64_t t[room];
  std::int32_t time_step[room];
  std::uint16_t x[room];
  std::uint16_t y[room];
  std::int8_t p[room];
};

/// Turns raw words into events, as many at a time as suits it.
class raw_decoder {
 public:
  virtual ~raw_decoder() = default;

  /// Starts a stream, and forgets any input that is left.
  virtual void begin() = 0;
  /// Takes the stream's next words. They stay valid until they are used up.
  virtual void attach(const input& in) = 0;
  /// Valid until the next call. There are none only when the input is used up.
  virtual event_reader next() = 0;
  /// After the words of all events so far, or after the whole input once it is used up.
  virtual const evt_state& state() const = 0;
};

/// One thread's kernels, or those of all threads together. Every output is in the type of the job's
/// cells, and has had no finisher.
class host_kernels : public event_queue, public slice_sweeper {
 public:
  using factory = std::unique_ptr<host_kernels> (*)(backend_settings);

  /// Starts to sweep the job's slices into a ring of `length` arrays.
  virtual void begin(const job_operation& job, const job_data& data) = 0;
  virtual void attach(const input& in) = 0;
  /// The same, for all of the events at once.
  virtual void attach_whole(const event_reader& events) = 0;

  /// May do the whole job, in a way that needs all events at once and in order. Returns nothing if
  /// it does not apply, and a fault if they were not.
  virtual std::optional<sample_report> try_shortcut(const job_operation&, const job_data&,
                                                    const slice_grid&, const event_reader&) {
    return std::nullopt;
  }

  /// Loads the events into a block that has their indices, and applies `move_pixel`. It need find
  /// the time steps only if they are wanted.
  virtual void perturb(const perturber& changes, const event_reader& events, bool wants_time_steps,
                       perturbed_block& block) = 0;

  /// Moves each of a plain grid's `bins` planes by a map. Separate polarities count as bins.
  virtual void rectify(const rectifier& rule, const double* plain, std::uint64_t bins, dtype type,
                       void* output) = 0;

  /// These two take events in order.
  virtual void splat(const splatter& events, dtype type, void* output) = 0;
  virtual void hats(const hats_rule& rule, const pixel_mover& mover, const event_reader& events,
                    dtype type, void* output) = 0;

  /// For events that do not go to the sweep.
  virtual raw_decoder& decoder() = 0;
};

}  // namespace densefold::detail
