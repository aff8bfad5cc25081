#include <iostream>

#include "base/wording.hpp"
#include "cli/flags/filters.hpp"
#include "cli/flags/input.hpp"
#include "cli/flags/output.hpp"
#include "cli/flags/values.hpp"
#include "cli/messages.hpp"
#include "cli/terminal.hpp"
#include "densefold/io/write.hpp"
#include "pipeline/checks.hpp"
#include "pipeline/recording_feed.hpp"

namespace densefold::cli {
namespace {

enum class output_format : std::uint8_t { npy, csv, hdf5, evt3 };

output_format format_by_name(std::string_view name) {
  const std::filesystem::path extension =
      std::filesystem::path(detail::lower_case(name)).extension();
  if (extension == ".csv") return output_format::csv;
  if (extension == ".h5" || extension == ".hdf5") return output_format::hdf5;
  if (extension == ".raw") return output_format::evt3;
  return output_format::npy;
}

std::filesystem::path parse_output_in(std::string_view name, std::optional<output_format> format) {
  if (format == output_format::npy) return parse_output(name, {".npy"});
  if (format == output_format::csv) return parse_output(name, {".csv"});
  if (format == output_format::hdf5) return parse_output(name, {".h5", ".hdf5"});
  if (format == output_format::evt3) return parse_output(name, {".raw"});
  return parse_output(name, {".npy", ".csv", ".h5", ".hdf5", ".raw"});
}

struct convert {
  recording_input input;
  std::string output_name;
  std::optional<output_format> chosen_format;
  std::optional<std::int64_t> start_us;
  std::optional<std::int64_t> end_us;
  filter_flags filters;
  std::vector<events::trigger> triggers;  ///< Read, and not yet written.

  std::vector<flag_group> flags() {
    using enum output_format;
    return {{"Options",
             {input.file_flag(),
              {"-o,--output", "PATH", "The file to write, or - for standard output",
               [this](auto text) { output_name = text; }, required},
              {"--to", "FORMAT",
               "npy, csv, hdf5 or evt3 [by the name: .csv, .h5, .hdf5, .raw; else npy]",
               [this](auto text) {
                 chosen_format = parse_choice<output_format>(
                     text, {{"npy", npy}, {"csv", csv}, {"hdf5", hdf5}, {"evt3", evt3}});
               }},
              {"--start", "TIME", "Only events from this time on, on the file's clock",
               [this](auto text) { start_us = parse_time_us(text); }},
              {"--end", "TIME", "Only events before this time",
               [this](auto text) { end_us = parse_time_us(text); }}}},
            filters.flags(),
            input.option_flags(),
            filters.awkward_input_flags("Awkward input, for filters")};
  }

  interval wanted_times() const {
    return {start_us.value_or(INT64_MIN), end_us.value_or(INT64_MAX)};
  }

  detail::pass_options pass(bool is_preview) const {
    detail::pass_options options{.is_preview = is_preview};
    if (start_us || end_us) options.cut = wanted_times();
    return options;
  }

  io::npy_writer npy_writer_for(detail::recording_feed& source,
                                const std::filesystem::path& output) const {
    io::npy_writer writer(output);
    if (writer.needs_count()) {
      std::uint64_t count = 0;
      source.each_block(pass(true), [&](const events::view& block) { count += block.size; });
      writer.expect(count);
    }
    return writer;
  }

  /// Returns the number of events.
  template <class Writer>
  std::uint64_t write(const io::reader& file, detail::recording_feed& source, Writer writer) {
    remove_if_interrupted(writer.unfinished_path());
    constexpr bool keeps_triggers = requires { writer.append(events::trigger{}); };
    const auto write_triggers = [&] {
      if constexpr (keeps_triggers) {
        for (const events::trigger& edge : triggers) {
          if (edge.t >= wanted_times().begin && edge.t < wanted_times().end) writer.append(edge);
        }
      }
      triggers.clear();
    };
    std::uint64_t count = 0;
    detail::pass_options writing = pass(false);
    if (!source.holds_all()) writing.triggers = &triggers;
    source.each_block(writing, [&](const events::view& block) {
      writer.append(block);
      write_triggers();
      count += block.size;
    });
    write_triggers();
    writer.commit();
    if constexpr (requires { writer.warnings(); }) {
      for (const std::string& warning : writer.warnings()) warn(warning);
    }
    if ((!keeps_triggers || source.holds_all()) && file.num_triggers() > 0) {
      warn("left out " + detail::counted(file.num_triggers(), "trigger") +
           "; only pixel events are written");
    }
    return count;
  }

  std::uint64_t write_as(output_format format, io::reader& file,
                         const std::filesystem::path& output) {
    context ctx = context::open("cpu");
    events::filter_options shared{.rules = filters.rules};
    // A sensor size that is inferred from the events serves the filters, but is not written out.
    std::optional<events::sensor_size> sensor =
        input.options.sensor ? input.options.sensor : file.sensor();
    if (filters.needs_sensor()) {
      shared.sensor = input.sensor_of(file, !filters.needs_true_size());
      shared.transform = filters.transform_for(shared.sensor);
      if (sensor && filters.has_transform()) sensor = shared.transform.output_size();
    } else if (format == output_format::hdf5 || format == output_format::evt3) {
      sensor = input.stated_sensor(file);
    }
    progress_bar bar;
    detail::recording_feed source(file, {.on_progress = std::ref(bar)});
    if (filters.chosen.denoise_us || filters.chosen.refractory_us)
      shared.rules = source.fitted_to_file(filters.chosen, shared);
    shared.transform = source.without_hot_pixels(ctx, filters.chosen, shared);
    source.set_filters(ctx, filters.chosen, shared);
    const std::uint64_t count = [&] {
      switch (format) {
        case output_format::csv: return write(file, source, io::csv_writer(output));
        case output_format::hdf5: return write(file, source, io::hdf5_writer(output, sensor));
        case output_format::evt3: return write(file, source, io::raw_writer(output, sensor));
        default: return write(file, source, npy_writer_for(source, output));
      }
    }();
    event_tally repairs;
    source.add_tally_to(repairs);
    bar.clear();
    for (const message& each : detail::describe_repairs(repairs, shared.sensor)) warn(each);
    input.warn_of(source.warnings());
    return count;
  }

  void run() {
    if (start_us && end_us && *end_us < *start_us) throw argument_error("--end is before --start");
    const output_format format = chosen_format.value_or(format_by_name(output_name));
    const std::filesystem::path output = parse_output_in(output_name, chosen_format);
    check_output("-o", output, input.path, format == output_format::csv);
    io::reader file = input.open();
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
};

}  // namespace

command convert_command() {
  return make_command<convert>(
      "convert", "Write a recording's events as NumPy records, CSV, HDF5 or EVT3",
      "The fields are t (int64, microseconds as stored), x, y (uint16) and p (int8, 1 for ON).\n"
      "Without filters, events keep the file's order, and none is dropped or repaired.\n"
      "HDF5 and EVT3 also keep the sensor's size and the triggers.\n"
      "Example: densefold convert street.raw -o events.npy");
}

}  // namespace densefold::cli
