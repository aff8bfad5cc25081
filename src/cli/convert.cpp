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
            input.option_flags()};
  }

  bool is_wanted(std::int64_t t) const {
    return t >= start_us.value_or(INT64_MIN) && t < end_us.value_or(INT64_MAX);
  }

  /// Gives `use` the events from --start to before --end, and returns their number.
  std::uint64_t each_wanted(io::reader& file, bool is_first_of_two,
                            const std::function<void(const events::view&)>& use,
                            std::vector<events::trigger>* triggers = nullptr) const {
    std::uint64_t count = 0;
    events::table wanted;
    const auto use_wanted = [&](events::view block) {
      if (start_us || end_us) {
        const detail::event_columns all(block);
        wanted = {};
        for (std::size_t i = 0; i < block.size; ++i) {
          if (is_wanted(all.t[i])) wanted.push_back(all.t[i], all.x[i], all.y[i], all.p[i]);
        }
        block = wanted;
      }
      use(block);
      count += block.size;
    };
    read_through(file, is_first_of_two, use_wanted, triggers);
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
    constexpr bool keeps_triggers = requires { writer.append(events::trigger{}); };
    std::vector<events::trigger> triggers;
    const auto write_triggers = [&] {
      if constexpr (keeps_triggers) {
        for (const events::trigger& edge : triggers) {
          if (is_wanted(edge.t)) writer.append(edge);
        }
      }
      triggers.clear();
    };
    const auto write_block = [&](const events::view& block) {
      writer.append(block);
      write_triggers();
    };
    const std::uint64_t count = each_wanted(file, false, write_block, &triggers);
    write_triggers();
    writer.commit();
    if constexpr (requires { writer.warnings(); }) {
      for (const std::string& warning : writer.warnings()) warn(warning);
    }
    if (!keeps_triggers && file.triggers() > 0) {
      warn("left out " + detail::counted(file.triggers(), "trigger") +
           "; only pixel events are written");
    }
    return count;
  }

  std::uint64_t write_as(output_format format, io::reader& file,
                         const std::filesystem::path& output) const {
    switch (format) {
      case output_format::csv: return write(file, io::csv_writer(output));
      case output_format::hdf5:
        return write(file, io::hdf5_writer(output, input.stated_sensor(file)));
      case output_format::evt3:
        return write(file, io::raw_writer(output, input.stated_sensor(file)));
      default: return write(file, npy_writer_for(file, output));
    }
  }

  void run() const {
    if (start_us && end_us && *end_us < *start_us) throw argument_error("--end is before --start");
    const output_format format = chosen_format.value_or(format_by_name(output_name));
    const std::filesystem::path output = parse_output_in(output_name, chosen_format);
    check_output("-o", output, input.path, format == output_format::csv);
    io::reader file = input.open();
    const std::uint64_t count = write_as(format, file, output);

    input.warn_of(file.warnings());
    if (count == 0) {
      warn(input.path.string() + " holds no events" +
           (start_us || end_us ? " from --start to --end" : ""));
    }
    if (is_standard_output(output)) return;
    std::cout << output.string() << ": " << detail::counted(count, "event") << '\n';
  }
};

}  // namespace

command convert_command() {
  return make_command<convert>(
      "convert", "Write a recording's events as NumPy records, CSV, HDF5 or EVT3",
      "The fields are t (int64, microseconds as stored), x, y (uint16) and p (int8, 1 for ON).\n"
      "Events keep the file's order, and none is dropped or repaired.\n"
      "HDF5 and EVT3 also keep the sensor's size and the triggers.\n"
      "Example: densefold convert street.raw -o events.npy");
}

}  // namespace densefold::cli
