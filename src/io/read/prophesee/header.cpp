#include "io/read/prophesee/header.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/wording.hpp"
#include "io/read/block_source.hpp"

namespace densefold::detail {
namespace {

constexpr std::string_view line_start = "% ";
constexpr std::size_t max_line_bytes = input_file::block_bytes / 2;

bool is_ascii(unsigned char c) { return c < 0x7F; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }

}  // namespace

prophesee_header::prophesee_header(input_file& file) {
  while (!has("end")) {
    const std::string_view ahead = file.peek(max_line_bytes);
    if (!ahead.starts_with(line_start)) return;
    const std::size_t length = std::ranges::find_if(ahead, is_control) - ahead.begin();
    const std::string_view line = trimmed(ahead.substr(1, length - 1));
    const std::string key = lower_case(line.substr(0, line.find_first_of(blanks)));

    // Older headers have no end marker, and the data after them may also begin with "% ". So a line
    // must be free of control bytes, and start with a plain word unless another line follows it.
    const bool is_plain = !key.empty() && is_lower(key[0]) && std::ranges::all_of(key, is_ascii);
    if (length == ahead.size()) {
      is_cut_ = is_plain && length < max_line_bytes;
      if (is_cut_) file.consume(length);
      return;
    }
    // One writer ends these two lines with a NUL.
    const bool may_end_in_nul = key == "format" || key == "geometry";
    if (ahead[length] != '\n' && !(ahead[length] == '\0' && may_end_in_nul)) return;
    if (!is_plain && !ahead.substr(length + 1).starts_with(line_start)) return;

    values_[key] = trimmed(line.substr(key.size()));
    file.consume(length + 1);
  }
}

std::string_view prophesee_header::operator[](std::string_view key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? std::string_view() : found->second;
}

namespace {

using events::sensor_size;

constexpr sensor_size vga{640, 480};
constexpr sensor_size hd{1280, 720};

struct camera_system {
  sensor_size sensor;
  std::string_view encoding;
};

std::optional<camera_system> system_of(const prophesee_header& header) {
  const auto is_one_of = [id = small_number(header["system_id"])](std::initializer_list<int> ids) {
    return std::ranges::find(ids, id) != ids.end();
  };
  if (is_one_of({21, 23, 25, 28, 29, 33, 34, 35, 41, 151, 153, 161, 162})) return {{vga, "EVT2"}};
  if (is_one_of({40})) return {{vga, "EVT3"}};
  if (is_one_of({26, 31, 39})) return {{hd, "EVT2"}};
  if (is_one_of({30, 46, 48, 49, 50})) return {{hd, "EVT3"}};
  return std::nullopt;
}

/// From a line such as "EVT3;height=720;width=1280". Empty if the option is absent.
std::string_view format_option(std::string_view line, std::string_view name) {
  for (std::size_t start = line.find(';'); start != line.npos; start = line.find(';')) {
    line.remove_prefix(start + 1);
    const std::string_view option = line.substr(0, line.find(';'));
    const std::size_t equals = option.find('=');
    if (equals != option.npos && trimmed(option.substr(0, equals)) == name) {
      return option.substr(equals + 1);
    }
  }
  return {};
}

std::optional<sensor_size> stated_sensor(const prophesee_header& header,
                                         std::vector<message>& warnings) {
  std::optional<sensor_size> sensor;
  const auto consider = [&](std::string_view key, std::string_view width, std::string_view height) {
    if (width.empty() && height.empty()) return;
    const sensor_size size{small_number(width), small_number(height)};
    const std::string ignored =
        "ignored the sensor size in " + excerpt(concat("% ", key, " ", header[key]));
    if (size.width == 0 || size.height == 0) {
      warnings.push_back(ignored + ": expected a width and a height from 1 to 65535");
    } else if (!sensor) {
      sensor = size;
    } else if (size != *sensor) {
      warnings.push_back(
          concat(ignored, ": the format line gives ", sensor->width, "x", sensor->height));
    }
  };
  const std::string_view format = header["format"];
  consider("format", format_option(format, "width"), format_option(format, "height"));
  const std::string_view geometry = header["geometry"];
  const std::size_t x = geometry.find_first_of("xX");
  consider("geometry", geometry.substr(0, x), x == geometry.npos ? "" : geometry.substr(x + 1));
  return sensor;
}

std::string_view maker_of(const prophesee_header& header) {
  const std::string_view maker = header["camera_integrator_name"];
  return maker.empty() ? header["integrator_name"] : maker;
}

/// Other makers number their systems in their own way.
bool is_by_prophesee(const prophesee_header& header) {
  const std::string_view maker = maker_of(header);
  return maker.empty() || maker == "Prophesee";
}

std::optional<sensor_size> hinted_sensor(const prophesee_header& header) {
  const auto plugin_has = [plugin = header["plugin_name"]](std::string_view part) {
    return plugin.find(part) != plugin.npos;
  };
  if (plugin_has("genx320")) return sensor_size{320, 320};
  if (plugin_has("gen3")) return vga;
  if (plugin_has("gen4") || plugin_has("imx636")) return hd;
  const std::string_view generation = header["sensor_generation"];
  if (generation.starts_with("3.")) return vga;
  if (generation == "4.0" || generation == "4.1" || generation == "4.2") return hd;
  return std::nullopt;
}

}  // namespace

std::string raw_encoding(const prophesee_header& header) {
  if (const std::string_view format = header["format"]; !format.empty()) {
    return std::string(trimmed(format.substr(0, format.find(';'))));
  }
  if (std::string_view version = header["evt"]; !version.empty()) {
    if (version.ends_with(".0")) version.remove_suffix(2);
    std::string name = concat("EVT", version);
    std::erase(name, '.');
    return name;
  }
  const std::optional<camera_system> system = system_of(header);
  return std::string(system ? system->encoding : "");
}

std::string_view evt21_word_order(const prophesee_header& header, std::string_view words) {
  const std::string_view option = trimmed(format_option(header["format"], "endianness"));
  if (!option.empty()) return option;
  if (!header["endianness"].empty()) return header["endianness"];
  if (maker_of(header).empty()) {
    // Vote by the TIME_HIGH words, in which one half has the type 8 and the other is zero.
    std::int64_t lead_of_little = 0;
    for (; words.size() >= 8; words.remove_prefix(8)) {
      const auto first = load_little<std::uint32_t>(words.data());
      const auto second = load_little<std::uint32_t>(words.data() + 4);
      lead_of_little += int{first == 0 && second >> 28 == 8} - int{second == 0 && first >> 28 == 8};
    }
    if (lead_of_little != 0) return lead_of_little > 0 ? "little" : "legacy";
  }
  // The same rule as in the vendor's library, which takes a missing system number for -1.
  constexpr int first_little_system = 55;
  const int system = header.has("system_id") ? small_number(header["system_id"]) : -1;
  const bool is_legacy = is_by_prophesee(header) && system != 0 && system < first_little_system;
  return is_legacy ? "legacy" : "little";
}

std::optional<sensor_size> raw_sensor(const prophesee_header& header,
                                      std::vector<message>& warnings) {
  if (const std::optional<sensor_size> stated = stated_sensor(header, warnings)) return stated;
  const std::optional<camera_system> system = system_of(header);
  return system && is_by_prophesee(header) ? system->sensor : hinted_sensor(header);
}

}  // namespace densefold::detail
