#pragma once

#include <string>
#include <string_view>

#include "densefold/error.hpp"

namespace densefold::cli {

/// A message of the library's, with the flag in place of each option of the C++ API.
std::string in_flag_names(std::string text);

/// Likewise for the options of a reader, which any message about a file may name.
std::string in_input_flag_names(std::string_view message);

/// Runs `library_call`, and rewords its error, which then begins with `prefix`.
template <class Call>
auto with_flag_names(const Call& library_call, const std::string& prefix = {}) {
  try {
    return library_call();
  } catch (const argument_error& wrong) {
    throw argument_error(prefix + in_flag_names(wrong.what()));
  } catch (const error& failed) {
    throw error(prefix + in_flag_names(failed.what()));
  }
}

}  // namespace densefold::cli
