#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "cli/backend_choice.hpp"
#include "cli/recording_input.hpp"
#include "densefold/events/options.hpp"
#include "densefold/tensor.hpp"

namespace densefold::cli {

/// What voxel, frames and surface share: from a recording, through one library call, to files.
class tensor_job {
 public:
  /// All the flags of a subcommand, given those that are its own.
  std::vector<flag_group> flags_with(std::vector<flag> own, std::string_view dtypes);

  /// `options` holds what the subcommand's own flags have set.
  template <class Options>
  void run(Options options, extents (*shape_of)(context&, const events::view&, const Options&),
           tensor (*compute)(context&, const events::view&, const Options&)) const {
    options.start_us = start_us_;
    options.end_us = end_us_;
    options.convention = convention_;
    options.dtype = dtype_;
    options.rules = rules_;
    run(
        [&](context& ctx, events::sensor_size sensor) {
          options.sensor = sensor;
          shape_of(ctx, {}, options);
        },
        [&](context& ctx, events::sensor_size sensor, const events::view& events) {
          options.sensor = sensor;
          return compute(ctx, events, options);
        });
  }

 private:
  using check_call = std::function<void(context&, events::sensor_size)>;
  using compute_call = std::function<tensor(context&, events::sensor_size, const events::view&)>;

  struct outcome {
    tensor values;
    std::string text;  ///< For standard output.
  };

  void run(const check_call& check, const compute_call& compute) const;
  void check_outputs() const;
  bool writes_to_standard_output() const;
  outcome read_and_compute(const check_call& check, const compute_call& compute) const;
  flag_group awkward_input_flags();
  flag_group limit_flags();

  recording_input input_;
  backend_choice backend_;
  std::filesystem::path npy_;
  std::optional<std::filesystem::path> png_;
  bool wants_report_ = false;
  bool sorts_ = false;
  std::optional<std::int64_t> start_us_;
  std::optional<std::int64_t> end_us_;
  events::convention convention_ = events::convention::densefold;
  std::optional<dtype> dtype_;
  events::input_rules rules_;
};

}  // namespace densefold::cli
