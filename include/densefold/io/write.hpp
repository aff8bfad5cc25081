#pragma once

#include <filesystem>

#include "densefold/events/table.hpp"
#include "densefold/tensor.hpp"

// A file appears whole or not at all: after an error or Ctrl-C, what was at `path` is untouched and
// nothing is left beside it. A symbolic link is followed. A pipe, a device or /dev/stdout is
// written in place. Failure, such as a full disk, is an `io_error`. A tensor in device memory is an
// `argument_error`.

#pragma GCC visibility push(default)
namespace densefold::io {

/// Writes an array that `numpy.load` reads, with the tensor's shape and type.
void write_npy(const std::filesystem::path& path, const tensor& values);

/// Writes packed records with the fields t (int64), x, y (uint16) and p (int8).
void write_npy(const std::filesystem::path& path, const events::table& events);

/// Draws an event tensor for a person to look at. Its shape is (slices, height, width), or
/// (slices, channels, height, width) with 1 channel, or 2 for OFF and ON. ON and positive values
/// are orange, OFF and negative values blue, on black; hot pixels do not dim the rest.
///
/// The picture is of the middle slice, summed with as many neighbours as it takes to light a tenth
/// of the pixels. Below it are up to six single slices, evenly spaced from the first to the last.
/// A sensor under 640 pixels is enlarged by a whole factor.
void write_png(const std::filesystem::path& path, const tensor& values);

}  // namespace densefold::io
#pragma GCC visibility pop
