#pragma once

// The flags that say which tensor to make, from the representations' descriptors.

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/command.hpp"
#include "cli/flags/filters.hpp"
#include "cli/flags/input.hpp"
#include "densefold/io/array.hpp"
#include "pipeline/preprocess/job.hpp"

namespace densefold::cli {

/// Receives the path from a flag such as --rectify. The map is fitted to each sensor later.
using map_setter = std::function<void(std::string_view path)>;

/// The flags for the options of a representation's subcommand. They set members of `what`.
std::vector<flag> tensor_flags(events::representation& what, const map_setter& set_map);

/// `what` for one recording: with its sensor, the filters' transform, and the array of --rectify.
preprocess::owned_representation fitted_tensor(const events::representation& what,
                                               const recording_input& input, io::reader& file,
                                               const filter_flags& filters,
                                               const std::optional<io::array>& map);

/// A tensor that --preset or --representation chooses, with the flags of all the tensors.
class tensor_choice {
 public:
  /// For a data set, with presets, and a pattern for each recording's map.
  tensor_choice() = default;
  /// For one recording, without presets.
  explicit tensor_choice(events::representation by_default)
      : is_for_data_set_(false), kind_(std::move(by_default)) {}

  flag_group flags();
  /// Throws `argument_error` if a flag is missing, or is not one of the chosen tensor's.
  events::representation chosen(const map_setter& set_map) const;
  /// Sets the job's preset, tensor and map. Throws as `chosen` does.
  void apply_to(preprocess::job& whole) const;

 private:
  bool is_for_data_set_ = true;
  preprocess::preset preset_ = preprocess::preset::none;
  std::optional<events::representation> kind_;
  std::vector<std::pair<std::string, std::string>> given_;  ///< Names and values.
};

}  // namespace densefold::cli
