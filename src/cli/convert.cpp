#include <iostream>

#include "cli/output_path.hpp"
#include "cli/recording_input.hpp"
#include "densefold/io/write.hpp"
#include "io/wording.hpp"

namespace densefold::cli {
namespace {

struct convert {
  recording_input input;
  std::filesystem::path output;

  std::vector<flag_group> flags() {
    return {{"Options",
             {input.file_flag(),
              {"-o,--output", "PATH", "The .npy file to write, or - for standard output",
               [this](auto text) { output = parse_output(text, ".npy"); }, required}}}};
  }

  void run() const {
    check_output("-o", output, input.path);
    const io::recording recording = input.read();
    if (recording.triggers > 0) {
      warn("left out " + detail::counted(recording.triggers, "trigger") +
           "; only pixel events are written");
    }
    io::write_npy(output, recording.events);
    if (is_standard_output(output)) return;
    std::cout << output.string() << ": " << detail::counted(recording.events.size(), "event")
              << '\n';
  }
};

}  // namespace

command convert_command() {
  return make_command<convert>(
      "convert", "Write a recording's events as NumPy records",
      "The fields are t (int64, microseconds as stored), x, y (uint16) and p (int8, 1 for ON).\n"
      "Events keep the file's order, and none is dropped or repaired.\n"
      "Example: densefold convert street.raw -o events.npy");
}

}  // namespace densefold::cli
