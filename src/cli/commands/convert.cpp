#include <iostream>
#include <set>

#include "base/wording.hpp"
#include "cli/flags/filters.hpp"
#include "cli/flags/output.hpp"
#include "cli/flags/recordings.hpp"
#include "cli/flags/values.hpp"
#include "cli/messages.hpp"
#include "cli/terminal.hpp"
#include "pipeline/checks.hpp"
#include "pipeline/preprocess/discovery.hpp"
#include "pipeline/recording_feed.hpp"
#include "pipeline/recording_writer.hpp"

namespace densefold::cli {
namespace {

namespace fs = std::filesystem;
using detail::output_format;

fs::path parse_output_in(std::string_view name, std::optional<output_format> format) {
  if (format == output_format::npy) return parse_output(name, {".npy"});
  if (format == output_format::csv) return parse_output(name, {".csv"});
  if (format == output_format::hdf5) return parse_output(name, {".h5", ".hdf5"});
  if (format == output_format::evt3) return parse_output(name, {".raw"});
  return parse_output(name, {".npy", ".csv", ".h5", ".hdf5", ".raw"});
}

struct convert {
  recording_input input;  ///< The one that is being converted.
  std::vector<fs::path> paths;
  std::string match;
  std::string output_name;
  std::optional<output_format> chosen_format;
  std::optional<std::int64_t> start_us;
  std::optional<std::int64_t> end_us;
  filter_flags filters;
  bool has_many = false;

  std::vector<flag_group> flags() {
    return {
        {"Options",
         {files_flag(input, paths, "Or several, or folders of them"),
          {"-o,--output", "PATH",
           "The file to write, or - for standard output. For many recordings, a folder",
           [this](auto text) { output_name = text; }, required},
          {"--to", "FORMAT",
           "npy, csv, hdf5 or evt3 [by the name: .csv, .h5, .hdf5, .raw; else npy]",
           [this](auto text) { chosen_format = detail::named<output_format>(text); }},
          {"--match", "GLOB", "In folders, take only such files, as in '*_td.dat' [all recordings]",
           [this](auto text) { match = text; }},
          {"--start", "TIME", "Only events from this time on, on the file's clock",
           [this](auto text) { start_us = parse_time_us(text); }},
          {"--end", "TIME", "Only events before this time",
           [this](auto text) { end_us = parse_time_us(text); }}}},
        filters.flags(),
        input.option_flags(),
        filters.awkward_input_flags("Awkward input, for filters")};
  }

  /// Among many recordings, a warning says which it is about.
  void warn_of_file(const message& said) const {
    warn(detail::compose(has_many ? input.path.string() + ": " : "", said));
  }

  interval wanted_times() const {
    return {start_us.value_or(INT64_MIN), end_us.value_or(INT64_MAX)};
  }

  detail::pass_options pass(bool is_preview) const {
    detail::pass_options options{.is_preview = is_preview};
    if (start_us || end_us) options.cut = wanted_times();
    return options;
  }

  /// Returns the number of events.
  std::uint64_t write(const io::reader& file, detail::recording_feed& source,
                      detail::recording_writer writer, bool keeps_triggers) const {
    remove_if_interrupted(writer.unfinished_path());
    std::uint64_t count = 0;
    if (writer.needs_count()) {
      source.each_block(pass(true), [&](const events::view& block) { count += block.size; });
      writer.expect(std::exchange(count, 0));
    }
    std::vector<events::trigger> triggers;  // Read, and not yet written.
    const auto write_triggers = [&] {
      for (const events::trigger& edge : triggers) {
        if (edge.t >= wanted_times().begin && edge.t < wanted_times().end) writer.append(edge);
      }
      triggers.clear();
    };
    detail::pass_options writing = pass(false);
    if (!source.holds_all()) writing.triggers = &triggers;
    source.each_block(writing, [&](const events::view& block) {
      writer.append(block);
      write_triggers();
      count += block.size;
    });
    write_triggers();
    for (const std::string& warning : writer.commit()) warn_of_file(warning);
    if ((!keeps_triggers || source.holds_all()) && file.num_triggers() > 0) {
      warn_of_file("left out " + detail::counted(file.num_triggers(), "trigger") +
                   "; only pixel events are written");
    }
    return count;
  }

  std::uint64_t write_as(output_format format, io::reader& file, const fs::path& output) {
    context ctx = context::open("cpu");
    events::filter_options shared{.rules = filters.rules};
    // A sensor size that is inferred from the events serves the filters, but is not written out.
    std::optional<events::sensor_size> sensor =
        input.options.sensor ? input.options.sensor : file.sensor();
    if (filters.needs_sensor()) {
      shared.sensor = input.sensor_of(file, !filters.needs_true_size());
      shared.transform = filters.transform_for(shared.sensor);
      if (sensor && filters.has_transform()) sensor = shared.transform.output_size();
    } else if (detail::keeps_metadata(format)) {
      sensor = input.stated_sensor(file);
    }
    progress_bar bar;
    detail::recording_feed source(file, {.on_progress = std::ref(bar)});
    if (filters.chosen.denoise_us || filters.chosen.refractory_us) {
      shared.rules = source.fitted_to_file(filters.chosen, shared);
    }
    shared.transform = source.without_hot_pixels(ctx, filters.chosen, shared);
    source.set_filters(ctx, filters.chosen, shared);
    const std::uint64_t count =
        write(file, source, {output, format, sensor}, detail::keeps_metadata(format));
    event_tally repairs;
    source.add_tally_to(repairs);
    bar.clear();
    for (const message& each : detail::describe_repairs(repairs, shared.sensor)) warn_of_file(each);
    input.warn_of(source.warnings());
    return count;
  }

  void convert_file(output_format format, io::reader& file, const fs::path& output) {
    const std::uint64_t count = write_as(format, file, output);
    if (count == 0) {
      warn(input.path.string() + " holds no events" +
           (start_us || end_us ? " from --start to --end" : "") +
           (filters.needs_sensor() ? " to keep" : ""));
    }
    if (is_standard_output(output)) return;
    std::cout << detail::printable(output.string()) << ": " << detail::counted(count, "event")
              << '\n';
  }

  void convert_one() {
    if (!match.empty()) throw argument_error("--match applies only to a folder");
    const output_format format =
        chosen_format.value_or(detail::output_format_of(output_name).value_or(output_format::npy));
    const fs::path output = parse_output_in(output_name, chosen_format);
    check_output("-o", output, input.path, format == output_format::csv);
    io::reader file = input.open();
    convert_file(format, file, output);
  }

  void convert_many() {
    const fs::path folder = output_name;
    std::error_code absent;
    const bool is_like_a_file = output_name.empty() || output_name == "-" ||
                                detail::output_format_of(folder) || fs::exists(folder, absent);
    if (is_like_a_file && !fs::is_directory(folder, absent)) {
      throw argument_error("-o " + output_name +
                           " is not a folder, which many recordings need; --to gives their format");
    }
    const std::vector<preprocess::task> found = preprocess::find_recordings(
        {.inputs = paths, .match = match, .output = folder, .reading = input.options});
    if (found.empty()) {
      throw data_error("found no recordings in " + paths[0].string() +
                       "; --match says which files are");
    }
    std::vector<fs::path> files;
    std::set<fs::path> taken;  // The inputs, and the outputs so far.
    for (const preprocess::task& each : found) {
      taken.insert(fs::weakly_canonical(files.emplace_back(each.input), absent));
    }
    const output_format format = chosen_format.value_or(output_format::npy);
    for_each_recording(files, [&](std::size_t number) {
      input.path = files[number];
      const fs::path output = folder / detail::concat(found[number].name, extension_of(format));
      io::reader file = input.open();
      if (std::error_code cause; !fs::create_directories(output.parent_path(), cause) && cause) {
        throw io_error("cannot make " + output.parent_path().string() + ": " + cause.message());
      }
      if (!taken.insert(fs::weakly_canonical(output, absent)).second) {
        throw data_error(output.string() + " would replace a recording, or another's output");
      }
      check_output("-o", output, input.path);
      convert_file(format, file, output);
    });
  }

  void run() {
    if (start_us && end_us && *end_us < *start_us) throw argument_error("--end is before --start");
    has_many = paths.size() > 1 || preprocess::is_folder_of_recordings(paths[0]);
    has_many ? convert_many() : convert_one();
  }
};

}  // namespace

command convert_command() {
  return make_command<convert>(
      "convert", "Write a recording's events as NumPy records, CSV, HDF5 or EVT3",
      "The fields are t (int64, microseconds as stored), x, y (uint16) and p (int8, 1 for ON).\n"
      "Without filters, events keep the file's order, and none is dropped or repaired.\n"
      "HDF5 and EVT3 also keep the sensor's size and the triggers.\n"
      "A folder's recordings keep their places in the folder of -o.\n"
      "Example: densefold convert street.raw -o events.npy");
}

}  // namespace densefold::cli
