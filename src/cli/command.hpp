#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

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

/// From a struct with `flags()`, whose flags set its members, and `run()`.
template <class Subcommand>
command make_command(std::string name, std::string summary, std::string notes) {
  const auto state = std::make_shared<Subcommand>();
  return {std::move(name), std::move(summary), std::move(notes), state->flags(),
          [state] { state->run(); }};
}

command backends_command();
command info_command();
command convert_command();
command voxel_command();
command frames_command();
command surface_command();
command histogram_command();
command density_command();
command tore_command();
command bina_rep_command();
command hats_command();
command preprocess_command();
command fold_command();
command replay_command();
command bench_command();
command serve_command();

/// These print to standard error.
void warn(std::string_view message);
void report_error(std::string_view message);

}  // namespace densefold::cli
