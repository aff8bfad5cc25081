#pragma once

#include <cstdint>
#include <filesystem>
#include <future>
#include <span>
#include <string>
#include <vector>

#include "densefold/dtype.hpp"
#include "io/read/hdf5/filters.hpp"
#include "io/threads.hpp"
#include "io/write/hdf5_file.hpp"

namespace densefold::detail {

/// An array that grows along its first axis, an item at a time.
struct array_spec {
  std::string path;  ///< Missing groups are made.
  dtype type;
  std::vector<std::uint64_t> item_shape{};  ///< Empty for an array of one dimension.
  std::uint64_t items_per_chunk = 1;
  int zstd_level = 1;  ///< As Blosc counts: from 1 to 9.
  /// Whether to use Blosc's byte shuffle. That suits values that vary smoothly. For sparse values
  /// among zeros, it doubles the time and the size.
  bool shuffles = true;
  std::size_t block_bytes = 0;  ///< What zstd is given at once. With 0, Blosc chooses.
};

/// Writes an HDF5 file whole or not at all, in bounded memory. Chunks are compressed with Blosc and
/// zstd and given a checksum, in parallel and while the caller goes on, so an error may come from a
/// later call. The file does not depend on the number of threads.
class hdf5_output {
 public:
  using array_id = std::size_t;

  /// Throws `io_error` for a pipe or a device.
  hdf5_output(const std::filesystem::path& path, unsigned threads);

  array_id add_array(const array_spec& spec);
  /// Whole items, in C order.
  void append(array_id array, std::span<const std::byte> items);

  void add_scalar(const std::string& path, std::int64_t value);
  void set_attribute(array_id array, const char* name, std::int64_t value);
  void set_attribute(array_id array, const char* name, const std::string& value);

  void commit();
  const std::filesystem::path& unfinished_path() const { return output_.temporary_path(); }

 private:
  struct chunk {
    array_id array = 0;
    std::uint64_t first_item = 0;
    std::size_t filled_bytes = 0;
    scratch_bytes plain{};
    scratch_bytes packed{};
    std::size_t packed_bytes = 0;  ///< 0 if it is all zeros.
  };
  /// The first `size` chunks are to be written. The others keep their memory for later.
  struct batch {
    std::vector<chunk> chunks;
    std::size_t size = 0;
    std::size_t bytes = 0;
  };
  struct growing_array {
    array_spec spec;
    hdf5_id dataset;
    std::size_t item_bytes;
    chunk open;
    std::string packed_zeros{};  ///< So that empty windows are compressed only once.

    std::size_t chunk_bytes() const { return item_bytes * spec.items_per_chunk; }
  };

  hdf5_id create_dataset(const std::string& path, hid_t type, hid_t space, hid_t creation_list);
  void set_attribute(array_id array, const char* name, hid_t type, const void* value);
  void enqueue_open_chunk(growing_array& array);
  void send_batch();
  void wait_for_batch();
  void write_whole_chunks();
  void write_batch();
  void compress(chunk& piece) const;
  void write(chunk& piece);
  void require_open() const;

  output_file output_;
  new_hdf5_file file_;
  std::vector<growing_array> arrays_;
  worker_team workers_;
  batch filling_;
  batch sent_;
  bool has_lost_chunks_ = false;
  std::future<void> writing_;  ///< Writes `sent_`. Declared last, so it is joined first.
};

}  // namespace densefold::detail
