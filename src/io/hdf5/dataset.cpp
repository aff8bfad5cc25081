#include "io/hdf5/dataset.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "io/wording.hpp"

namespace densefold::detail {
namespace {

hdf5_field describe_field(const hdf5_file& file, hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_ENUM) return describe_field(file, file.own(H5Tget_super(type)));  // h5py's bool
  struct known_type {
    dtype type;
    hid_t little, big;
  };
  const auto known_types = std::to_array<known_type>({
      {dtype::int8, H5T_STD_I8LE, H5T_STD_I8BE},
      {dtype::int16, H5T_STD_I16LE, H5T_STD_I16BE},
      {dtype::int32, H5T_STD_I32LE, H5T_STD_I32BE},
      {dtype::int64, H5T_STD_I64LE, H5T_STD_I64BE},
      {dtype::uint8, H5T_STD_U8LE, H5T_STD_U8BE},
      {dtype::uint16, H5T_STD_U16LE, H5T_STD_U16BE},
      {dtype::uint32, H5T_STD_U32LE, H5T_STD_U32BE},
      {dtype::uint64, H5T_STD_U64LE, H5T_STD_U64BE},
      {dtype::float32, H5T_IEEE_F32LE, H5T_IEEE_F32BE},
      {dtype::float64, H5T_IEEE_F64LE, H5T_IEEE_F64BE},
      {dtype::uint8, H5T_STD_B8LE, H5T_STD_B8BE},  // PyTables' bool
  });
  for (const known_type& known : known_types) {
    if (H5Tequal(type, known.little) > 0) return {.type = known.type};
    if (H5Tequal(type, known.big) > 0) return {.type = known.type, .is_big_endian = true};
  }
  return {};
}

bool has_fixed_size(hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  return kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM || kind == H5T_BITFIELD ||
         kind == H5T_OPAQUE || (kind == H5T_STRING && H5Tis_variable_str(type) == 0);
}

void describe_elements(hdf5_dataset& dataset) {
  const hdf5_file& file = dataset.node.file();
  const hid_t type = dataset.type;
  dataset.element_bytes = H5Tget_size(type);
  dataset.has_records = H5Tget_class(type) == H5T_COMPOUND;
  if (!dataset.has_records) {
    dataset.fields = {describe_field(file, type)};
    return;
  }
  for (int i = 0, count = file.check(H5Tget_nmembers(type)); i < count; ++i) {
    const hdf5_id member = file.own(H5Tget_member_type(type, i));
    const std::unique_ptr<char, herr_t (*)(void*)> name(H5Tget_member_name(type, i), H5free_memory);
    hdf5_field& field = dataset.fields.emplace_back(describe_field(file, member));
    field.name = name ? name.get() : "";
    field.offset = H5Tget_member_offset(type, i);
    dataset.has_plain_fields &=
        has_fixed_size(member) && field.offset + H5Tget_size(member) <= dataset.element_bytes;
  }
}

void describe_storage(hdf5_dataset& dataset) {
  const hdf5_file& file = dataset.node.file();
  const hdf5_id list = file.own(H5Dget_create_plist(dataset.node.id()));
  dataset.storage = file.check(H5Pget_layout(list));
  dataset.lies_in_other_files = dataset.storage == H5D_VIRTUAL || H5Pget_external_count(list) != 0;
  if (dataset.storage == H5D_CONTIGUOUS) {
    dataset.contiguous_offset = H5Dget_offset(dataset.node.id());
  }
  if (dataset.storage != H5D_CHUNKED) return;

  dataset.chunk_shape.resize(dataset.shape.size());
  file.check(H5Pget_chunk(list, dataset.chunk_shape.size(), dataset.chunk_shape.data()));
  unsigned options = 0;
  file.check(H5Pget_chunk_opts(list, &options));
  dataset.filters_partial_chunks = (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) == 0;
  for (int i = 0, count = file.check(H5Pget_nfilters(list)); i < count; ++i) {
    std::size_t num_parameters = 1;
    unsigned parameter = 0;
    std::array<char, 48> name{};
    const H5Z_filter_t id = file.check(H5Pget_filter2(list, i, nullptr, &num_parameters, &parameter,
                                                      name.size() - 1, name.data(), nullptr));
    dataset.filters.push_back({static_cast<filter_id>(id), parameter, name.data()});
  }
}

bool is_built_in(const chunk_filter& filter) {
  return filter.id >= filter_id::gzip && filter.id <= filter_id::scale_offset;
}

}  // namespace

hdf5_dataset::hdf5_dataset(hdf5_node dataset)
    : node(std::move(dataset)), type(node.file().own(H5Dget_type(node.id()))) {
  const hdf5_id space = node.file().own(H5Dget_space(node.id()));
  shape.resize(node.file().check(H5Sget_simple_extent_ndims(space)));
  node.file().check(H5Sget_simple_extent_dims(space, shape.data(), nullptr));
  describe_elements(*this);
  describe_storage(*this);
}

bool hdf5_dataset::needs_library() const {
  const auto is_only_built_in = [](const chunk_filter& filter) {
    return is_built_in(filter) && !can_undo(filter.id);
  };
  return storage == H5D_COMPACT || std::ranges::any_of(filters, is_only_built_in);
}

void hdf5_dataset::require_readable() const {
  const auto refuse = [this](const auto&... why) {
    fail<data_error>(node.file().input().name(), ": ", node.path(), concat(why...));
  };
  if (lies_in_other_files) refuse(" is virtual, or stored in other files, which is not supported");
  if (!has_plain_fields) refuse(" has records with a member that is not a number or fixed text");
  if (storage == H5D_CONTIGUOUS && contiguous_offset == HADDR_UNDEF &&
      std::ranges::count(shape, 0) == 0) {
    refuse(" was never written");
  }
  const bool is_for_library = needs_library();
  for (const chunk_filter& filter : filters) {
    const bool is_plain_ecf = filter.id == filter_id::ecf && filters.size() == 1;
    if (is_for_library ? is_built_in(filter) : can_undo(filter.id) || is_plain_ecf) continue;
    refuse(" needs the HDF5 filter ", static_cast<int>(filter.id),
           filter.name.empty() ? "" : " (" + excerpt(filter.name) + ")", ", which is not supported",
           filters.size() > 1 ? " among its others" : "",
           "; save it with gzip, LZF, Blosc, LZ4 or zstd");
  }
}

}  // namespace densefold::detail
