#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/tensor_flags.hpp"
#include "pipeline/preprocess/job.hpp"

namespace densefold::cli {

/// A tensor that --preset or --representation chooses, with the flags of all the tensors.
class tensor_choice {
 public:
  flag_group flags();
  /// Throws `argument_error` if a flag is missing, or is not one of the chosen tensor's.
  events::representation options() const;

  preprocess::preset preset = preprocess::preset::none;

 private:
  void add_own_flags(std::vector<flag>& all);

  std::optional<events::representation> kind_;
  std::vector<std::pair<std::string, std::string>> given_;  ///< Names and values.
  common_tensor_flags common_;
};

}  // namespace densefold::cli
