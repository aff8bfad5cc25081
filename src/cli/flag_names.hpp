#pragma once

#include <string>

#include "densefold/error.hpp"

namespace densefold::cli {

/// A message of the library's, with the flag in place of each option of the C++ API.
std::string in_flag_names(std::string text);

/// Runs `library_call`, and rewords its error.
template <class Call>
auto with_flag_names(const Call& library_call) {
  try {
    return library_call();
  } catch (const argument_error& wrong) {
    throw argument_error(in_flag_names(wrong.what()));
  } catch (const error& failed) {
    throw error(in_flag_names(failed.what()));
  }
}

}  // namespace densefold::cli
