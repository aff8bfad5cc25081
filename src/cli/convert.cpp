#include <iostream>

#include "cli/interrupt.hpp"
#include "cli/output_path.hpp"
#include "cli/recording_input.hpp"
#include "cli/values.hpp"
#include "densefold/io/write.hpp"
#include "io/wording.hpp"

namespace densefold::cli {
namespace {

struct convert {
  recording_input input;
  std::filesystem::path output;
  std::optional<std::int64_t> start_us;
  std::optional<std::int64_t> end_us;

  std::vector<flag_group> flags() {
    return {{"Options",
             {input.file_flag(),
              {"-o,--output", "PATH", "The .npy file to write, or - for standard output",
               [this](auto text) { output = parse_output(text, ".npy"); }, required},
              {"--start", "TIME", "Only events from this time on, on the file's clock",
               [this](auto text) { start_us = parse_time_us(text); }},
              {"--end", "TIME", "Only events before this time",
               [this](auto text) { end_us = parse_time_us(text); }}}}};
  }

  /// Gives `use` the events from --start to before --end, and returns their number.
  std::uint64_t each_wanted(io::reader& file, bool is_first_of_two,
                            const std::function<void(const events::view&)>& use) const {
    std::uint64_t count = 0;
    events::table wanted;
    read_through(file, is_first_of_two, [&](events::view block) {
      if (start_us || end_us) {
        const detail::event_columns all(block);
        wanted = {};
        for (std::size_t i = 0; i < block.size; ++i) {
          if (all.t[i] < start_us.value_or(INT64_MIN) || all.t[i] >= end_us.value_or(INT64_MAX))
            continue;
          wanted.push_back(all.t[i], all.x[i], all.y[i], all.p[i]);
        }
        block = wanted;
      }
      use(block);
      count += block.size;
    });
    return count;
  }

  void run() const {
    if (start_us && end_us && *end_us < *start_us) throw argument_error("--end is before --start");
    check_output("-o", output, input.path);
    io::reader file(input.path);
    io::npy_writer writer(output);
    remove_if_interrupted(writer.unfinished_path());
    if (writer.needs_count()) {
      file.make_rewindable();
      writer.expect(each_wanted(file, true, [](const events::view&) {}));
      file.rewind();
    }
    const std::uint64_t count =
        each_wanted(file, false, [&](const events::view& block) { writer.append(block); });
    writer.commit();

    input.warn_of(file.warnings());
    if (count == 0)
      warn(input.path.string() + " holds no events" +
           (start_us || end_us ? " from --start to --end" : ""));
    if (file.triggers() > 0) {
      warn("left out " + detail::counted(file.triggers(), "trigger") +
           "; only pixel events are written");
    }
    if (is_standard_output(output)) return;
    std::cout << output.string() << ": " << detail::counted(count, "event") << '\n';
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
