#pragma once

#include <memory>
#include <optional>

#include "densefold/io/reader.hpp"
#include "io/read/compressed/zip.hpp"
#include "io/read/event_source.hpp"

namespace densefold::detail {

/// Reads one member of a ZIP archive, in whatever format it has. `format` and `sensor`, if they are
/// given, stand in for the member's own.
std::unique_ptr<event_source> open_in_zip(input_file& archive, const zip_member& member,
                                          const io::open_options& options,
                                          std::string_view format = {},
                                          std::optional<events::sensor_size> sensor = {});

/// A NumPy .npz file, whose `arrays` are its members that are named *.npy.
std::unique_ptr<event_source> open_npz(input_file& archive, std::vector<zip_member> arrays,
                                       const io::open_options& options);

}  // namespace densefold::detail
