#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/choice_names.hpp"
#include "densefold/io/write.hpp"

// Exported for the command and for Python, but not public.
#pragma GCC visibility push(default)
namespace densefold::detail {

enum class output_format : std::uint8_t { npy, csv, hdf5, evt3 };

template <>
inline constexpr auto names_in<output_format> = name_list("npy", "csv", "hdf5", "evt3");

/// The format that a file's extension stands for, if any.
std::optional<output_format> output_format_of(const std::filesystem::path& path);
/// As in ".npy".
std::string_view extension_of(output_format format);
/// Whether the format has a place for the sensor's size and for triggers.
inline bool keeps_metadata(output_format format) {
  return format == output_format::hdf5 || format == output_format::evt3;
}

/// Writes events in a format that is chosen at run time. Its calls are those of the writers.
class recording_writer {
 public:
  recording_writer(const std::filesystem::path& path, output_format format,
                   std::optional<events::sensor_size> sensor);

  bool needs_count() const;
  void expect(std::uint64_t count);
  void append(const events::view& events);
  /// Does nothing unless the format `keeps_metadata`.
  void append(const events::trigger& edge);
  /// Returns the warnings.
  std::vector<std::string> commit();
  const std::filesystem::path& unfinished_path() const;

 private:
  using any_writer = std::variant<io::npy_writer, io::csv_writer, io::hdf5_writer, io::raw_writer>;

  any_writer writer_;
};

}  // namespace densefold::detail
#pragma GCC visibility pop
