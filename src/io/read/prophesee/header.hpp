#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "densefold/error.hpp"
#include "densefold/events/view.hpp"
#include "io/read/input_file.hpp"

namespace densefold::detail {

/// The lines "% key value" that begin Prophesee's files.
class prophesee_header {
 public:
  /// Consumes the lines, if there are any, and leaves `file` at the first byte of data.
  explicit prophesee_header(input_file& file);

  /// Keys are in lower case.
  bool has(std::string_view key) const { return values_.contains(key); }
  /// Empty if the key is absent.
  std::string_view operator[](std::string_view key) const;

  bool empty() const { return values_.empty() && !is_cut_; }
  /// Whether the file ended inside a line.
  bool is_cut() const { return is_cut_; }

 private:
  std::map<std::string, std::string, std::less<>> values_;
  bool is_cut_ = false;
};

// What a RAW file's header says about the camera that wrote it.

/// As the format line spells it: "EVT2", "EVT21", "EVT3" and so on. Empty if nothing tells.
std::string raw_encoding(const prophesee_header& header);

/// "little" or "legacy", unless the header says something else. If it says nothing at all, the
/// first `words` tell.
std::string_view evt21_word_order(const prophesee_header& header, std::string_view words);

/// The sensor's size, from the first of these that gives it: the format line, the geometry line,
/// the system's number, the names of the plugin and the sensor. Lines that make no sense, or that
/// disagree, add to `warnings`.
std::optional<events::sensor_size> raw_sensor(const prophesee_header& header,
                                              std::vector<message>& warnings);

}  // namespace densefold::detail
