#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cli/messages.hpp"
#include "densefold/events/representation.hpp"

// Subcommands describe themselves as plain data, so that only main.cpp has to compile CLI11.
// Throughout, an `argument_error` means bad usage.
namespace densefold::cli {

struct flag {
  std::string names;       ///< "-o,--output", or without dashes for a positional argument.
  std::string value_name;  ///< Empty for a switch.
  std::string help;
  std::function<void(std::string_view value)> set;
  bool is_required = false;
  bool is_repeated = false;  ///< `set` is then called for each value.
};

inline constexpr bool required = true;

/// Flags under one heading of the help.
struct flag_group {
  std::string heading;
  std::vector<flag> flags;
};

struct command {
  std::string name;
  std::string summary;
  std::string notes;  ///< The end of its help.
  std::vector<flag_group> groups;
  std::function<void()> run;  ///< Owns what the flags set.
};

/// Makes a command from a struct that has `run()`, and `flags()` that set the struct's members.
template <class Subcommand>
command make_command(std::string_view name, std::string_view summary, std::string_view notes,
                     const auto&... arguments) {
  const auto state = std::make_shared<Subcommand>(arguments...);
  return {std::string(name), std::string(summary), std::string(notes), state->flags(),
          [state] { state->run(); }};
}

command backends_command();
command info_command();
command convert_command();
/// The subcommand of one representation, given its default options.
command tensor_command(const events::representation& defaults);
command video_command();
command preprocess_command();
command fold_command();
command replay_command();
command bench_command();
command serve_command();

}  // namespace densefold::cli
