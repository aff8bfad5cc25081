#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "densefold/events/view.hpp"
#include "io/read/input_file.hpp"

// The text header of AEDAT 2.0 and 3.1.
namespace densefold::detail {

enum class aedat_header_end { marked, unmarked, cut };

/// Consumes the lines that begin with '#', up to `last_line` or the data, and gives each to `use`
/// without its '#' and the blanks around it.
aedat_header_end read_aedat_header(input_file& file, std::string_view last_line,
                                   const std::function<void(std::string_view)>& use);

struct inivation_chip {
  events::sensor_size sensor;
  bool is_davis = false;
};

/// From a name such as "DAVIS346B" or "ch.unizh.ini.jaer.chip.retina.DVS128".
std::optional<inivation_chip> chip_named(std::string_view name);

}  // namespace densefold::detail
