#pragma once

#include <string>

#include "densefold/events/table.hpp"
#include "densefold/report.hpp"
#include "densefold/tensor.hpp"

namespace densefold::cli {

/// Tells the user what a call made of the events.
struct tensor_report {
  const report& call;
  const events::table& input;
  events::sensor_size sensor;
  const tensor& output;

  /// A warning, with its count, for each way in which events were dropped, repaired or clipped.
  void warn_of_losses() const;
  std::string summary() const;
  std::string to_json() const;
};

}  // namespace densefold::cli
