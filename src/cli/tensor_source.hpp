#pragma once

#include <functional>

#include "cli/filtered_events.hpp"
#include "cli/recording_input.hpp"
#include "cli/tensor_output.hpp"
#include "cli/tensor_report.hpp"
#include "densefold/events/representation.hpp"

namespace densefold::cli {

/// One recording, and what is to be made of it. `file` is always that recording, at its start.
struct tensor_source {
  using limit_finder = std::function<output_limits(const io::reader&)>;

  context& ctx;
  const filter_flags& filters;
  recording_input input;
  events::representation what;
  events::filter_options shared;  ///< For `filtered_events`; the transform is in `what`.
  bool may_end_early = false;

  events::stream open() const { return events::open_stream(ctx, what); }

  /// Opens the recording anew, apart from any pass that is under way.
  std::uint64_t count_windows() const;

  /// `stream` is fresh from `open`.
  void write(io::reader& file, events::stream stream, const limit_finder& limits_for,
             tensor_output& output, tensor_report& done) const;

 private:
  filtered_events filter(io::reader& file) const;
  void write_unfiltered(io::reader& file, events::stream fresh, const limit_finder& limits_for,
                        tensor_output& output, tensor_report& done) const;
};

}  // namespace densefold::cli
