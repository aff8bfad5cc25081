#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "cli/backend_choice.hpp"
#include "cli/tensor_flags.hpp"
#include "cli/tensor_source.hpp"
#include "cli/window_flags.hpp"

namespace densefold::cli {

/// What the tensor commands share: from recordings, through filters and a stream, to files.
class tensor_job {
 public:
  /// Sets any options that depend on the size of the sensor.
  using fitter = std::function<void(events::representation&, events::sensor_size)>;

  /// All the flags of a subcommand, given those that are its own, and the help for any --dtype.
  std::vector<flag_group> flags_with(std::vector<flag> own, std::string_view dtypes = {});

  /// `what` holds what the subcommand's own flags have set.
  void run(events::representation what, const fitter& fit = {}) const;

 private:
  void check_flags(const context& ctx, events::representation what) const;
  bool writes_to_standard_output() const;
  recording_input input_at(const std::filesystem::path& path) const;
  tensor_source source_for(context& ctx, const recording_input& input, io::reader& file,
                           events::representation what, const fitter& fit) const;
  tensor_report write(const tensor_source& source, io::reader& file, events::stream stream,
                      tensor_output& output) const;
  std::string run_one(context& ctx, const events::representation& what, const fitter& fit) const;
  std::string run_batch(context& ctx, const events::representation& what, const fitter& fit) const;
  output_limits limits_for(std::uint64_t input_bytes) const;

  recording_input input_;
  std::vector<std::filesystem::path> paths_;
  window_flags windows_;
  filter_flags filters_;
  backend_choice backend_;
  std::filesystem::path npy_;
  std::optional<std::filesystem::path> png_;
  bool wants_report_ = false;
  common_tensor_flags common_;
};

}  // namespace densefold::cli
