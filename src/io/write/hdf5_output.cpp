#include "io/write/hdf5_output.hpp"

#include <blosc.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/errors.hpp"
#include "io/read/hdf5/filters.hpp"
#include "io/threads.hpp"

namespace densefold::detail {
namespace {

hid_t stored_type_of(dtype type) {
  switch (type) {
    case dtype::int8: return H5T_STD_I8LE;
    case dtype::int16: return H5T_STD_I16LE;
    case dtype::int32: return H5T_STD_I32LE;
    case dtype::int64: return H5T_STD_I64LE;
    case dtype::uint16: return H5T_STD_U16LE;
    case dtype::uint32: return H5T_STD_U32LE;
    case dtype::uint64: return H5T_STD_U64LE;
    case dtype::float32: return H5T_IEEE_F32LE;
    case dtype::float64: return H5T_IEEE_F64LE;
    default: return H5T_STD_U8LE;
  }
}

/// libhdf5 names half precision only from 1.14.4 on. h5py knows it by these fields.
hdf5_id make_stored_type(const new_hdf5_file& file, dtype type) {
  if (type != dtype::float16) return file.own(H5Tcopy(stored_type_of(type)));
  hdf5_id half = file.own(H5Tcopy(H5T_IEEE_F32LE));
  file.check(H5Tset_fields(half, 15, 10, 5, 0, 10));
  file.check(H5Tset_size(half, 2));
  file.check(H5Tset_ebias(half, 15));
  return half;
}

std::uint8_t shuffle_of(const array_spec& spec) {
  return spec.shuffles ? BLOSC_SHUFFLE : BLOSC_NOSHUFFLE;
}

bool is_all_zeros(std::span<const char> bytes) {
  return bytes[0] == 0 && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

std::vector<hsize_t> shape_of(const array_spec& spec, hsize_t items) {
  std::vector<hsize_t> shape{items};
  shape.insert(shape.end(), spec.item_shape.begin(), spec.item_shape.end());
  return shape;
}

/// When a filter is named, libhdf5 looks for its plug-in, which may belong to another libhdf5.
class without_plug_ins {
 public:
  without_plug_ins() {
    H5PLget_loading_state(&before_);
    H5PLset_loading_state(0);
  }
  without_plug_ins(const without_plug_ins&) = delete;
  without_plug_ins& operator=(const without_plug_ins&) = delete;
  ~without_plug_ins() { H5PLset_loading_state(before_); }

 private:
  unsigned before_ = 0;
};

output_file& as_regular_file(output_file& output) {
  if (output.is_in_place()) {
    fail<io_error>("cannot write ", output.path().string(),
                   ": HDF5 needs a file of its own, not a pipe, a device or standard output");
  }
  output.allow_signals();
  return output;
}

}  // namespace

hdf5_output::hdf5_output(const std::filesystem::path& path, unsigned threads)
    : output_(path), file_(as_regular_file(output_)), workers_(threads) {}

hdf5_output::array_id hdf5_output::add_array(const array_spec& spec) {
  const std::vector<hsize_t> chunk_shape = shape_of(spec, spec.items_per_chunk);
  double size = size_of(spec.type);
  for (const hsize_t extent : chunk_shape) size *= static_cast<double>(extent);
  if (size < 1 || size > BLOSC_MAX_BUFFERSIZE) {
    fail<limit_error>("a chunk of ", spec.path, " would have ", size, " bytes; expected from 1 to ",
                      BLOSC_MAX_BUFFERSIZE);
  }
  const auto chunk_bytes = static_cast<unsigned>(size);

  write_whole_chunks();
  const hdf5_lock lock;
  const without_plug_ins guard;
  const int rank = chunk_shape.size();
  const hdf5_id space = file_.own(
      H5Screate_simple(rank, shape_of(spec, 0).data(), shape_of(spec, H5S_UNLIMITED).data()));
  const hdf5_id list = file_.own(H5Pcreate(H5P_DATASET_CREATE));
  file_.check(H5Pset_chunk(list, rank, chunk_shape.data()));
  // The parameters that Blosc's plug-in would store. The first two are its version and Blosc's.
  const std::array<unsigned, 7> parameters{2,
                                           BLOSC_VERSION_FORMAT,
                                           size_of(spec.type),
                                           chunk_bytes,
                                           static_cast<unsigned>(spec.zstd_level),
                                           shuffle_of(spec),
                                           BLOSC_ZSTD};
  file_.check(H5Pset_filter(list, static_cast<H5Z_filter_t>(filter_id::blosc), H5Z_FLAG_OPTIONAL,
                            parameters.size(), parameters.data()));
  file_.check(H5Pset_fletcher32(list));
  arrays_.push_back({spec,
                     create_dataset(spec.path, make_stored_type(file_, spec.type), space, list),
                     chunk_bytes / spec.items_per_chunk,
                     {.array = arrays_.size()}});
  return arrays_.size() - 1;
}

hdf5_id hdf5_output::create_dataset(const std::string& path, hid_t type, hid_t space,
                                    hid_t creation_list) {
  // With no times in them, two runs give the same bytes.
  const hdf5_id group_list = file_.own(H5Pcreate(H5P_GROUP_CREATE));
  file_.check(H5Pset_obj_track_times(group_list, false));
  for (std::size_t end = path.find('/', 1); end != path.npos; end = path.find('/', end + 1)) {
    const std::string group = path.substr(0, end);
    if (file_.check(H5Lexists(file_.id(), group.c_str(), H5P_DEFAULT)) > 0) continue;
    file_.own(H5Gcreate2(file_.id(), group.c_str(), H5P_DEFAULT, group_list, H5P_DEFAULT));
  }
  file_.check(H5Pset_obj_track_times(creation_list, false));
  return file_.own(
      H5Dcreate2(file_.id(), path.c_str(), type, space, H5P_DEFAULT, creation_list, H5P_DEFAULT));
}

void hdf5_output::add_scalar(const std::string& path, std::int64_t value) {
  write_whole_chunks();
  const hdf5_lock lock;
  const hdf5_id list = file_.own(H5Pcreate(H5P_DATASET_CREATE));
  file_.check(H5Pset_layout(list, H5D_COMPACT));  // In the header, which has a checksum.
  const hdf5_id dataset =
      create_dataset(path, H5T_STD_I64LE, file_.own(H5Screate(H5S_SCALAR)), list);
  file_.check(H5Dwrite(dataset, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value));
}

void hdf5_output::set_attribute(array_id array, const char* name, std::int64_t value) {
  write_whole_chunks();
  const hdf5_lock lock;
  set_attribute(array, name, H5T_NATIVE_INT64, &value);
}

void hdf5_output::set_attribute(array_id array, const char* name, const std::string& value) {
  write_whole_chunks();
  const hdf5_lock lock;
  const hdf5_id type = file_.own(H5Tcopy(H5T_C_S1));
  // A string of variable length would lie in a heap that has no checksum.
  file_.check(H5Tset_size(type, value.size() + 1));
  set_attribute(array, name, type, value.c_str());
}

void hdf5_output::set_attribute(array_id array, const char* name, hid_t type, const void* value) {
  const hdf5_id attribute =
      file_.own(H5Acreate2(arrays_[array].dataset, name, type, file_.own(H5Screate(H5S_SCALAR)),
                           H5P_DEFAULT, H5P_DEFAULT));
  file_.check(H5Awrite(attribute, type, value));
}

void hdf5_output::append(array_id array, std::span<const std::byte> items) {
  require_open();
  growing_array& target = arrays_[array];
  while (!items.empty()) {
    chunk& open = target.open;
    const std::span<char> room = open.plain.take(target.chunk_bytes()).subspan(open.filled_bytes);
    const std::size_t size = std::min(items.size(), room.size());
    std::memcpy(room.data(), items.data(), size);
    open.filled_bytes += size;
    items = items.subspan(size);
    if (size == room.size()) enqueue_open_chunk(target);
  }
}

void hdf5_output::enqueue_open_chunk(growing_array& array) {
  if (filling_.size == filling_.chunks.size()) filling_.chunks.emplace_back();
  chunk& full = filling_.chunks[filling_.size++];
  std::swap(full, array.open);
  array.open.array = full.array;
  array.open.first_item = full.first_item + array.spec.items_per_chunk;
  array.open.filled_bytes = 0;

  // A batch has enough chunks that threads seldom idle at its end, unless the chunks are large.
  constexpr std::size_t most_per_thread = 8, bytes_per_thread = std::size_t{4} << 20;
  constexpr std::size_t most_bytes = std::size_t{256} << 20;
  filling_.bytes += array.chunk_bytes();
  const bool is_enough = filling_.size >= most_per_thread * workers_.size() ||
                         (filling_.size % workers_.size() == 0 &&
                          filling_.bytes >= bytes_per_thread * workers_.size());
  if (is_enough || filling_.bytes >= most_bytes) send_batch();
}

void hdf5_output::send_batch() {
  wait_for_batch();
  std::swap(filling_, sent_);
  filling_.size = filling_.bytes = 0;
  has_lost_chunks_ = true;
  if (workers_.size() == 1) {
    write_batch();
  } else {
    writing_ = in_background([this] { write_batch(); });
  }
  has_lost_chunks_ = false;
}

void hdf5_output::wait_for_batch() {
  if (!writing_.valid()) return;
  has_lost_chunks_ = true;
  writing_.get();
  has_lost_chunks_ = false;
}

/// Call before writing anything else, whose offset would otherwise depend on the number of threads.
void hdf5_output::write_whole_chunks() {
  require_open();
  if (filling_.size > 0) send_batch();
  wait_for_batch();
}

void hdf5_output::write_batch() {
  workers_.run(sent_.size, [this](std::size_t i, std::size_t /*worker*/) {
    chunk& piece = sent_.chunks[i];
    const std::span<char> plain(piece.plain.data(), arrays_[piece.array].chunk_bytes());
    std::ranges::fill(plain.subspan(piece.filled_bytes), 0);
    piece.packed_bytes = 0;
    if (!is_all_zeros(plain)) compress(piece);
  });
  for (std::size_t i = 0; i < sent_.size; ++i) write(sent_.chunks[i]);
}

void hdf5_output::compress(chunk& piece) const {
  const growing_array& array = arrays_[piece.array];
  const std::span<const char> plain(piece.plain.data(), array.chunk_bytes());
  const std::size_t room = plain.size() + BLOSC_MAX_OVERHEAD;
  char* const packed = piece.packed.take(room + sizeof(std::uint32_t)).data();
  const int size = blosc_compress_ctx(array.spec.zstd_level, shuffle_of(array.spec),
                                      size_of(array.spec.type), plain.size(), plain.data(), packed,
                                      room, "zstd", array.spec.block_bytes, 1);
  if (size <= 0) {
    fail<io_error>("cannot write ", output_.path().string(), ": Blosc failed to use zstd");
  }
  const std::uint32_t checksum = fletcher32(std::string_view(packed, size));
  std::memcpy(packed + size, &checksum, sizeof checksum);
  piece.packed_bytes = size + sizeof checksum;
}

void hdf5_output::write(chunk& piece) {
  growing_array& array = arrays_[piece.array];
  if (piece.packed_bytes == 0 && array.packed_zeros.empty()) {
    compress(piece);
    array.packed_zeros.assign(piece.packed.data(), piece.packed_bytes);
  }
  const std::string_view packed = piece.packed_bytes == 0
                                      ? array.packed_zeros
                                      : std::string_view(piece.packed.data(), piece.packed_bytes);
  const std::vector<hsize_t> shape =
      shape_of(array.spec, piece.first_item + piece.filled_bytes / array.item_bytes);
  std::vector<hsize_t> corner(shape.size());
  corner[0] = piece.first_item;
  const hdf5_lock lock;
  file_.check(H5Dset_extent(array.dataset, shape.data()));
  file_.check(
      H5Dwrite_chunk(array.dataset, H5P_DEFAULT, 0, corner.data(), packed.size(), packed.data()));
}

void hdf5_output::commit() {
  require_open();
  for (growing_array& array : arrays_) {
    if (array.open.filled_bytes > 0) enqueue_open_chunk(array);
  }
  write_whole_chunks();
  arrays_.clear();
  file_.close();
  output_.commit();
}

void hdf5_output::require_open() const {
  if (file_.id() >= 0 && !has_lost_chunks_) return;
  fail<io_error>("cannot write ", output_.path().string(), ": ",
                 has_lost_chunks_ ? "an earlier write failed" : "it is already closed");
}

}  // namespace densefold::detail
