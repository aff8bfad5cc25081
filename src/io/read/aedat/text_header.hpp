#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string_view>

#include "base/text.hpp"
#include "densefold/events/view.hpp"
#include "io/read/input_file.hpp"

// The text header of AEDAT 2.0 and 3.1.
namespace densefold::detail {

enum class aedat_header_end { marked, unmarked, cut };

struct inivation_chip {
  events::sensor_size sensor;
  bool is_davis = false;
};

/// Consumes the lines that begin with '#', up to `last_line` or the data, and gives each to `use`
/// without its '#' and the blanks around it.
inline aedat_header_end read_aedat_header(input_file& file, std::string_view last_line,
                                          const std::function<void(std::string_view)>& use) {
  constexpr std::size_t longest_line = input_file::block_bytes / 2;
  for (;;) {
    const std::string_view ahead = file.peek(longest_line).substr(0, longest_line);
    if (!ahead.starts_with('#')) return aedat_header_end::unmarked;
    const std::size_t length = std::ranges::find_if(ahead, is_control) - ahead.begin();
    if (length == ahead.size() && length < longest_line) {
      file.consume(length);
      return aedat_header_end::cut;
    }
    // Older headers have no end marker. A DAVIS address may begin with '#', and even with "#\n";
    // its fourth byte is then 0.
    const bool is_address = length == 1 && ahead.size() > 3 && ahead[3] == '\0';
    if (length == ahead.size() || ahead[length] != '\n' || is_address) {
      return aedat_header_end::unmarked;
    }
    const std::string_view line = trimmed(ahead.substr(1, length - 1));
    use(line);
    file.consume(length + 1);
    if (line == last_line) return aedat_header_end::marked;
  }
}

/// From a name such as "DAVIS346B" or "ch.unizh.ini.jaer.chip.retina.DVS128".
inline std::optional<inivation_chip> chip_named(std::string_view name) {
  static constexpr auto chips = std::to_array<std::pair<std::string_view, inivation_chip>>({
      {"dvs128", {{128, 128}, false}},
      {"tmpdiff128", {{128, 128}, false}},
      {"davis240", {{240, 180}, true}},
      {"davis346", {{346, 260}, true}},
      {"multidavis240", {{240, 180}, true}},
      {"multidavis346", {{346, 260}, true}},
      {"davis640", {{640, 480}, true}},
  });
  const std::string last_part = lower_case(name.substr(name.rfind('.') + 1));
  for (const auto& [start, chip] : chips) {
    if (last_part.starts_with(start)) return chip;
  }
  return std::nullopt;
}

}  // namespace densefold::detail
