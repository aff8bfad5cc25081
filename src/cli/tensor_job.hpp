#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "cli/backend_choice.hpp"
#include "cli/recording_input.hpp"
#include "cli/tensor_output.hpp"
#include "cli/tensor_report.hpp"
#include "densefold/events/options.hpp"
#include "densefold/events/stream.hpp"

namespace densefold::cli {

/// What voxel, frames and surface share: from a recording, through a stream, to files.
class tensor_job {
 public:
  /// All the flags of a subcommand, given those that are its own.
  std::vector<flag_group> flags_with(std::vector<flag> own, std::string_view dtypes);

  /// `options` holds what the subcommand's own flags have set.
  template <class Options>
  void run(Options options, events::stream (*open)(const context&, const Options&)) const {
    options.start_us = start_us_;
    options.end_us = end_us_;
    options.convention = convention_;
    options.dtype = dtype_;
    options.rules = rules_;
    run([&](const context& ctx, events::sensor_size sensor) {
      options.sensor = sensor;
      return open(ctx, options);
    });
  }

 private:
  using stream_maker = std::function<events::stream(const context&, events::sensor_size)>;
  using fresh_stream = std::function<events::stream()>;

  void run(const stream_maker& make) const;
  void check_flags(const context& ctx, const stream_maker& make) const;
  bool writes_to_standard_output() const;
  events::sensor_size sensor_of(io::reader& file) const;
  void stream_file(io::reader& file, const fresh_stream& fresh, tensor_report& done) const;
  void stream_sorted(io::reader& file, const fresh_stream& fresh, tensor_report& done) const;
  output_limits limits_for(const io::reader& file) const;
  flag_group awkward_input_flags();
  flag_group limit_flags();

  recording_input input_;
  backend_choice backend_;
  std::filesystem::path npy_;
  std::optional<std::filesystem::path> png_;
  std::optional<std::uint64_t> max_output_bytes_;
  bool wants_report_ = false;
  bool sorts_ = false;
  std::optional<std::int64_t> start_us_;
  std::optional<std::int64_t> end_us_;
  events::convention convention_ = events::convention::densefold;
  std::optional<dtype> dtype_;
  events::input_rules rules_;
};

}  // namespace densefold::cli
