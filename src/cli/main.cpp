#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>
#include <new>

#include "cli/command.hpp"
#include "densefold/context.hpp"
#include "densefold/error.hpp"
#include "events/representations/descriptor.hpp"

namespace densefold::cli {
namespace {

enum exit_status : int { success = 0, failure = 1, bad_usage = 2 };

CLI::Option* add_flag(CLI::App& app, const flag& wanted) {
  if (wanted.value_name.empty()) {
    return app.add_flag_callback(wanted.names, [&wanted] { wanted.set({}); }, wanted.help);
  }
  const auto set = [&wanted](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) wanted.set(value);
      return true;
    } catch (const argument_error& wrong) {
      throw CLI::ValidationError(wanted.names, worded(wrong.message()));
    }
  };
  return app.add_option(wanted.names, CLI::callback_t(set), wanted.help)
      ->expected(wanted.is_repeated && !wanted.names.starts_with('-') ? -1 : 1)
      ->multi_option_policy(wanted.is_repeated ? CLI::MultiOptionPolicy::TakeAll
                                               : CLI::MultiOptionPolicy::Throw)
      ->type_name(wanted.value_name)
      ->required(wanted.is_required);
}

void add_command(CLI::App& app, const command& wanted) {
  CLI::App& sub = *app.add_subcommand(wanted.name, wanted.summary);
  sub.footer(wanted.notes)->callback(wanted.run);
  for (const flag_group& group : wanted.groups) {
    for (const flag& each : group.flags) add_flag(sub, each)->group(group.heading);
  }
}

exit_status complain(exit_status status, const message& cause) {
  report_error(cause);
  return status;
}

exit_status complain_of_usage(const CLI::App& app, const message& cause) {
  complain(bad_usage, cause);
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  std::cerr << "See: densefold " << (chosen.empty() ? "" : chosen[0]->get_name() + " ")
            << "--help\n";
  return bad_usage;
}

exit_status run(int argc, char** argv) {
  std::vector<command> commands{backends_command(), info_command(), video_command(),
                                convert_command()};
  for (const events::representation& each : detail::all_representations()) {
    commands.push_back(tensor_command(each));
  }
  commands.insert(commands.end(), {preprocess_command(), fold_command(), replay_command(),
                                   bench_command(), serve_command()});
  CLI::App app("Tensors from event cameras and bitmap folds for KV caches, on the CPU or a GPU.",
               "densefold");
  app.set_version_flag("--version", "densefold " + std::string(version()));
  app.get_formatter()->column_width(32);
  app.require_subcommand(0, 1);
  for (const command& each : commands) add_command(app, each);
  app.footer(
      "Each subcommand has its own --help.\n"
      "Exit status: 0 on success, 1 for bad data or a failed run, 2 for bad usage.");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& asked_for_text) {
    app.exit(asked_for_text);
    return success;
  } catch (const CLI::ParseError& wrong) {
    if (app.get_subcommands().empty() && argv[1][0] != '-') {
      return complain_of_usage(app, "unknown subcommand \"" + std::string(argv[1]) + '"');
    }
    return complain_of_usage(app, wrong.what());
  } catch (const argument_error& wrong) {
    return complain_of_usage(app, wrong.message());
  }
  if (!app.get_subcommands().empty()) return success;
  std::cerr << app.help();
  return bad_usage;
}

}  // namespace

}  // namespace densefold::cli

int main(int argc, char** argv) {
  using namespace densefold::cli;
  std::ios::sync_with_stdio(false);
  std::signal(SIGXFSZ, SIG_IGN);  // So that a limit on file size is an error, not a crash.
  try {
    const exit_status status = run(argc, argv);
    return std::cout.flush() ? status : complain(failure, "cannot write to standard output");
  } catch (const std::bad_alloc&) {
    return complain(failure, "out of memory");
  } catch (const std::exception& failed) {
    return complain(failure, densefold::detail::message_of(failed));
  }
}
