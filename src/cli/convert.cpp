#include <iostream>

#include "cli/interrupt.hpp"
#include "cli/output_path.hpp"
#include "cli/recording_input.hpp"
#include "cli/values.hpp"
#include "densefold/io/write.hpp"
#include "io/ascii.hpp"
#include "io/wording.hpp"

namespace densefold::cli {
namespace {

struct convert {
  recording_input input;
  std::string output_name;
  std::optional<bool> wants_csv;
  std::optional<std::int64_t> start_us;
  std::optional<std::int64_t> end_us;

  std::vector<flag_group> flags() {
    return {{"Options",
             {input.file_flag(),
              {"-o,--output", "PATH", "The .npy or .csv file to write, or - for standard output",
               [this](auto text) { output_name = text; }, required},
              {"--to", "FORMAT", "npy or csv [csv if the name ends so, else npy]",
               [this](auto text) {
                 wants_csv = parse_choice<bool>(text, {{"npy", false}, {"csv", true}});
               }},
              {"--start", "TIME", "Only events from this time on, on the file's clock",
               [this](auto text) { start_us = parse_time_us(text); }},
              {"--end", "TIME", "Only events before this time",
               [this](auto text) { end_us = parse_time_us(text); }}}},
            input.option_flags()};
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

  io::npy_writer npy_writer_for(io::reader& file, const std::filesystem::path& output) const {
    io::npy_writer writer(output);
    if (writer.needs_count()) {
      file.make_rewindable();
      writer.expect(each_wanted(file, true, [](const events::view&) {}));
      file.rewind();
    }
    return writer;
  }

  /// Returns the number of events.
  template <class Writer>
  std::uint64_t write(io::reader& file, Writer writer) const {
    remove_if_interrupted(writer.unfinished_path());
    const std::uint64_t count =
        each_wanted(file, false, [&](const events::view& block) { writer.append(block); });
    writer.commit();
    return count;
  }

  void run() const {
    if (start_us && end_us && *end_us < *start_us) throw argument_error("--end is before --start");
    const bool is_csv = wants_csv.value_or(detail::lower_case(output_name).ends_with(".csv"));
    const std::filesystem::path output = wants_csv
                                             ? parse_output(output_name, {is_csv ? ".csv" : ".npy"})
                                             : parse_output(output_name, {".npy", ".csv"});
    check_output("-o", output, input.path, is_csv);
    io::reader file = input.open();
    const std::uint64_t count =
        is_csv ? write(file, io::csv_writer(output)) : write(file, npy_writer_for(file, output));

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
      "convert", "Write a recording's events as NumPy records or CSV",
      "The fields are t (int64, microseconds as stored), x, y (uint16) and p (int8, 1 for ON).\n"
      "Events keep the file's order, and none is dropped or repaired.\n"
      "Example: densefold convert street.raw -o events.npy");
}

}  // namespace densefold::cli
