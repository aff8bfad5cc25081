#include "cli/flag_names.hpp"

#include <array>
#include <span>
#include <string_view>

namespace densefold::cli {
namespace {

struct rewording {
  std::string_view library;
  std::string_view command_line;
};

constexpr auto rewordings = std::to_array<rewording>({
    {"voxel_grid: ", ""},
    {"frames: ", ""},
    {"time_surface: ", ""},
    {"model: ", ""},
    {"alignment_tokens", "--alignment"},
    {"stacked_histogram: ", ""},
    {"mixed_density: ", ""},
    {"tore: ", ""},
    {"bina_rep: ", ""},
    {"hats: ", ""},
    {"denoise_us", "--denoise"},
    {"refractory_us", "--refractory"},
    {"max_age_us", "--max-age"},
    {"times_us", "--ends"},
    {"ends_us", "--ends"},
    {"duration_us", "--window"},
    {"cell_size", "--cell"},
    {"patch_size", "--patch"},
    {"max_buffered_events", "--max-buffered"},
    {"budget_bytes", "--budget"},
    {"max_backstep_us", "--max-backstep"},
    {"max_gap_us", "--max-gap"},
    {"window_us", "--window"},
    {"tau_us", "--tau"},
    {"start_us", "--start"},
    {"end_us", "--end"},
    {"count_bins", "--count-bins"},
    {"keep_partial", "--partial"},
    {"time_jump", "--time-jump"},
    {"outside_sensor", "--outside-sensor"},
    {"max_clients", "--max-clients"},
    {"max_client_bytes", "--max-client-memory"},
    {"max_windows", "--max-windows"},
    {"max_output_bytes", "--max-output"},
    {"overlap is", "--overlap is"},
    {"threads is", "--threads is"},
    {"than count", "than --count"},
    {"with bins", "with --bins or --count-bins"},
    {"the output type is", "--dtype is"},
    {"the sensor's size", "the sensor's size (--sensor WxH)"},
    {"Sort the events", "Sort the events (--time-jump sort)"},
});

constexpr auto input_rewordings = std::to_array<rewording>({
    {"the option columns", "--columns"},
    {"the option time_unit", "--time-unit"},
    {"the option sensor", "--sensor"},
    {"the option stream", "--stream"},
    {"the option shift_time", "--shift-time"},
    {"the option stall_timeout", "--stall-timeout"},
    {"the option dtype", "--dtype"},
    {"the option ends", "--ends"},
    {"the option windows", "--windows"},
    {"the option match", "--match"},
    {"the option overwrite", "--overwrite"},
});

/// A name such as max_gap_us carries the unit of the value after it, which a flag does not.
void add_unit(std::string& text, std::size_t after_name) {
  for (const std::string_view link : {" is ", " ("}) {
    if (text.compare(after_name, link.size(), link) != 0) continue;
    const std::size_t value = after_name + link.size();
    const std::size_t end = text.find_last_of("0123456789", text.find_first_of(" );", value));
    if (end != text.npos && end >= value) text.insert(end + 1, " us");
  }
}

std::string reworded(std::string text, std::span<const rewording> changes) {
  for (const auto& [from, to] : changes) {
    for (std::size_t at = text.find(from); at != text.npos; at = text.find(from, at + to.size())) {
      text.replace(at, from.size(), to);
      if (from.ends_with("_us")) add_unit(text, at + to.size());
    }
  }
  return text;
}

}  // namespace

std::string in_flag_names(std::string text) { return reworded(std::move(text), rewordings); }

std::string in_input_flag_names(std::string_view message) {
  return reworded(std::string(message), input_rewordings);
}

}  // namespace densefold::cli
