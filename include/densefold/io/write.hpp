#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "densefold/events/raw.hpp"
#include "densefold/events/table.hpp"
#include "densefold/tensor.hpp"

// A file appears whole or not at all: after an error or Ctrl-C, what was at `path` is untouched and
// nothing is left beside it. A symbolic link is followed. A pipe, a device or /dev/stdout is
// written in place. Failure, such as a full disk, is an `io_error`. Data in device memory is an
// `argument_error`.

#pragma GCC visibility push(default)
namespace densefold::io {

/// Writes an array that `numpy.load` reads, with the tensor's shape and type.
void write_npy(const std::filesystem::path& path, const tensor_view& values);

/// Writes packed records with the fields t (int64), x, y (uint16) and p (int8).
void write_npy(const std::filesystem::path& path, const events::table& events);

/// Writes the same files a part at a time, for arrays that do not fit in memory. Move-only.
/// Destroying it before `commit` discards the file.
class npy_writer {
 public:
  /// For a stack of tensors of this shape and type.
  npy_writer(const std::filesystem::path& path, const extents& item_shape, dtype type);
  /// For events.
  explicit npy_writer(const std::filesystem::path& path);
  npy_writer(npy_writer&&) noexcept;
  npy_writer& operator=(npy_writer&&) noexcept;
  ~npy_writer();

  /// Whether `expect` must be called: on a pipe, the header's count cannot be corrected at the end.
  bool needs_count() const;
  /// Says, before the first item, how many there will be. `commit` fails on any other number.
  void expect(std::uint64_t count);

  void append(const tensor_view& item);
  /// Columns of the types of a `table`, as an `io::reader` gives them.
  void append(const events::view& events);
  void commit();

  /// Empty, unless the file system has no unnamed files. Then this is the hidden file that is being
  /// written, which a program's signal handler should remove.
  const std::filesystem::path& unfinished_path() const;

 private:
  struct state;
  std::unique_ptr<state> state_;
};

/// Writes events and triggers as Prophesee RAW, in EVT3. Move-only. Its calls are those of an
/// `npy_writer`.
///
/// If the first time is negative or past 19 hours, as a Unix time is, times count from it, and
/// `warnings` says so. What else EVT3 cannot hold is a `data_error`: a coordinate over 2047, a
/// channel over 15, a gap of over 19 hours, and a step back by over a second or across a multiple
/// of 2^24 us.
class raw_writer {
 public:
  explicit raw_writer(const std::filesystem::path& path,
                      std::optional<events::sensor_size> sensor = {});
  raw_writer(raw_writer&&) noexcept;
  raw_writer& operator=(raw_writer&&) noexcept;
  ~raw_writer();

  void append(const events::view& events);
  /// The trigger is put among the events by its time. It may be appended somewhat after them.
  void append(const events::trigger& edge);
  void commit();
  /// Call this after `commit`, and show the warnings to the user.
  std::vector<std::string> warnings() const;
  const std::filesystem::path& unfinished_path() const;

 private:
  struct state;
  std::unique_ptr<state> state_;
};

/// Writes events as text: the line "t,x,y,p", and then one for each event, with t in microseconds.
/// Move-only. Its calls are those of an `npy_writer`.
class csv_writer {
 public:
  explicit csv_writer(const std::filesystem::path& path);
  csv_writer(csv_writer&&) noexcept;
  csv_writer& operator=(csv_writer&&) noexcept;
  ~csv_writer();

  void append(const events::view& events);
  void commit();
  const std::filesystem::path& unfinished_path() const;

 private:
  struct state;
  std::unique_ptr<state> state_;
};

/// Writes events as HDF5, in DSEC's layout but with 64-bit times: /events/{t,x,y,p}, /t_offset and
/// /ms_to_idx, compressed with Blosc. It needs a file, not a pipe. Move-only. Its calls are those
/// of an `npy_writer`.
class hdf5_writer {
 public:
  /// `threads` is how many threads compress. With 0, as many as a context would take.
  explicit hdf5_writer(const std::filesystem::path& path,
                       std::optional<events::sensor_size> sensor = {}, unsigned threads = 0);
  hdf5_writer(hdf5_writer&&) noexcept;
  hdf5_writer& operator=(hdf5_writer&&) noexcept;
  ~hdf5_writer();

  void append(const events::view& events);
  void append(const events::trigger& edge);
  void commit();
  const std::filesystem::path& unfinished_path() const;

 private:
  struct state;
  std::unique_ptr<state> state_;
};

/// Draws an event tensor for a person to look at. Its shape is (slices, height, width), or
/// (slices, channels, height, width) with 1 channel, or 2 for OFF and ON. ON and positive values
/// are orange, OFF and negative values blue, on black; hot pixels do not dim the rest.
///
/// The picture is of the middle slice, summed with as many neighbours as it takes to light a tenth
/// of the pixels. Below it are up to six single slices, evenly spaced from the first to the last.
/// A sensor under 640 pixels is enlarged by a whole factor.
void write_png(const std::filesystem::path& path, const tensor_view& values);

/// Draws the same picture from one slice after another. Move-only.
class png_writer {
 public:
  png_writer(std::filesystem::path path, const extents& slice_shape, std::uint64_t num_slices);
  png_writer(png_writer&&) noexcept;
  png_writer& operator=(png_writer&&) noexcept;
  ~png_writer();

  void append(const tensor_view& slice);
  /// Writes the file. All slices must have come.
  void commit();

 private:
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace densefold::io
#pragma GCC visibility pop
