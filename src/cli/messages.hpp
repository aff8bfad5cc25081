#pragma once

// Errors and warnings, worded for the command line.

#include <string>

#include "base/errors.hpp"

namespace densefold::cli {

/// The text, with a flag in place of each option that it mentions.
std::string worded(const message& said);

/// These print to standard error.
void warn(const message& said);
void report_error(const message& said);

/// Runs `action`, and puts `prefix` before its error.
template <class Action>
auto blaming(const std::string& prefix, const Action& action) {
  try {
    return action();
  } catch (const argument_error& wrong) {
    throw argument_error(detail::compose(prefix, wrong.message()));
  } catch (const error& failed) {
    throw error(detail::compose(prefix, failed.message()));
  }
}

}  // namespace densefold::cli
