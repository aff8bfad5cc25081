#include "pipeline/recording_writer.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace densefold::detail {
namespace {

/// In the order of `output_format`.
constexpr std::array<std::string_view, 4> event_extensions{".npy", ".csv", ".h5", ".raw"};

}  // namespace

std::optional<output_format> output_format_of(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().native());
  if (extension == ".hdf5") return output_format::hdf5;
  const auto* found = std::ranges::find(event_extensions, extension);
  if (found == event_extensions.end()) return std::nullopt;
  return static_cast<output_format>(found - event_extensions.begin());
}

std::string_view extension_of(output_format format) {
  return event_extensions[static_cast<std::size_t>(format)];
}

recording_writer::recording_writer(const std::filesystem::path& path, output_format format,
                                   std::optional<events::sensor_size> sensor)
    : writer_([&]() -> any_writer {
        switch (format) {
          case output_format::csv: return io::csv_writer(path);
          case output_format::hdf5: return io::hdf5_writer(path, sensor);
          case output_format::evt3: return io::raw_writer(path, sensor);
          default: return io::npy_writer(path);
        }
      }()) {}

bool recording_writer::needs_count() const {
  const auto* npy = std::get_if<io::npy_writer>(&writer_);
  return npy != nullptr && npy->needs_count();
}

void recording_writer::expect(std::uint64_t count) {
  if (auto* npy = std::get_if<io::npy_writer>(&writer_)) npy->expect(count);
}

void recording_writer::append(const events::view& events) {
  std::visit([&](auto& writer) { writer.append(events); }, writer_);
}

void recording_writer::append(const events::trigger& edge) {
  if (auto* hdf5 = std::get_if<io::hdf5_writer>(&writer_)) hdf5->append(edge);
  if (auto* raw = std::get_if<io::raw_writer>(&writer_)) raw->append(edge);
}

std::vector<std::string> recording_writer::commit() {
  std::visit([](auto& writer) { writer.commit(); }, writer_);
  const auto* raw = std::get_if<io::raw_writer>(&writer_);
  return raw != nullptr ? raw->warnings() : std::vector<std::string>();
}

const std::filesystem::path& recording_writer::unfinished_path() const {
  return std::visit([](const auto& writer) -> auto& { return writer.unfinished_path(); }, writer_);
}

}  // namespace densefold::detail
