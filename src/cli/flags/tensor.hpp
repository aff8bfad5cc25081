#pragma once

// The flags that say which tensor to make, from the representations' descriptors.

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/command.hpp"
#include "pipeline/preprocess/job.hpp"

namespace densefold::cli {

/// Receives the path from a flag such as --rectify. The map is fitted to each sensor later.
using map_setter = std::function<void(std::string_view path)>;

/// The flags for the options of a representation's subcommand. They set members of `what`.
std::vector<flag> tensor_flags(events::representation& what, const map_setter& set_map);

/// A tensor that --preset or --representation chooses, with the flags of all the tensors.
class tensor_choice {
 public:
  flag_group flags();
  /// Sets the job's preset, tensor and map. Throws `argument_error` if a flag is missing, or is not
  /// one of the chosen tensor's.
  void apply_to(preprocess::job& whole) const;

 private:
  preprocess::preset preset_ = preprocess::preset::none;
  std::optional<events::representation> kind_;
  std::vector<std::pair<std::string, std::string>> given_;  ///< Names and values.
};

}  // namespace densefold::cli
