#include "io/hdf5/node.hpp"

#include <algorithm>
#include <cmath>

namespace densefold::detail {
namespace {

/// `read(memory_type, out)` reads all the values, which are of `type` and fill `space`.
template <class Read>
std::vector<std::int64_t> read_few_integers(hid_t type, hid_t space, const Read& read) {
  constexpr hssize_t few = 4;
  const hssize_t count = H5Sget_simple_extent_npoints(space);
  if (count < 1 || count > few) return {};
  std::vector<std::int64_t> integers(count);
  if (H5Tget_class(type) == H5T_INTEGER) {
    read(H5T_NATIVE_INT64, integers.data());
    return integers;
  }
  if (H5Tget_class(type) != H5T_FLOAT) return {};
  std::vector<double> reals(count);
  read(H5T_NATIVE_DOUBLE, reals.data());
  const auto is_whole = [](double v) { return std::abs(v) < 0x1p62 && v == std::trunc(v); };
  if (!std::ranges::all_of(reals, is_whole)) return {};
  std::ranges::copy(reals, integers.begin());
  return integers;
}

}  // namespace

hdf5_node::hdf5_node(const hdf5_file& file) : hdf5_node(file, file.id(), "/", "") {}

hdf5_node::hdf5_node(const hdf5_file& file, hid_t group, const std::string& name, std::string path)
    : file_(&file),
      id_(std::make_shared<hdf5_id>(file.own(H5Oopen(group, name.c_str(), H5P_DEFAULT)))),
      path_(std::move(path)) {}

std::optional<hdf5_node> hdf5_node::find(std::string_view path) const {
  path.remove_prefix(std::min(path.find_first_not_of('/'), path.size()));
  if (path.empty()) return *this;
  const std::string name(path.substr(0, path.find('/')));
  if (!is_group() || name == "." || file_->check(H5Lexists(id(), name.c_str(), H5P_DEFAULT)) == 0) {
    return std::nullopt;
  }
  H5L_info_t link{};
  file_->check(H5Lget_info(id(), name.c_str(), &link, H5P_DEFAULT));
  const bool leads_somewhere =
      link.type == H5L_TYPE_HARD ||
      (link.type == H5L_TYPE_SOFT && H5Oexists_by_name(id(), name.c_str(), H5P_DEFAULT) > 0);
  if (!leads_somewhere) return std::nullopt;
  return hdf5_node(*file_, id(), name, path_ + '/' + name).find(path.substr(name.size()));
}

hdf5_node hdf5_node::parent() const {
  const std::string path = path_.substr(0, path_.rfind('/'));
  return {*file_, file_->id(), path + '/', path};
}

std::vector<std::string> hdf5_node::names() const {
  std::vector<std::string> all;
  const auto add = [](hid_t, const char* name, const H5L_info_t*, void* out) noexcept -> herr_t {
    static_cast<std::vector<std::string>*>(out)->emplace_back(name);
    return 0;
  };
  file_->check(H5Literate(id(), H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &all));
  return all;
}

std::string hdf5_node::text(const char* attribute) const {
  if (file_->check(H5Aexists(id(), attribute)) == 0) return {};
  const hdf5_id stored = file_->own(H5Aopen(id(), attribute, H5P_DEFAULT));
  const hdf5_id type = file_->own(H5Aget_type(stored));
  const hdf5_id space = file_->own(H5Aget_space(stored));
  if (H5Tget_class(type) != H5T_STRING || H5Sget_simple_extent_npoints(space) != 1) return {};
  if (H5Tis_variable_str(type) > 0) {
    char* characters = nullptr;
    file_->check(H5Aread(stored, type, static_cast<void*>(&characters)));
    const std::unique_ptr<char, herr_t (*)(void*)> owner(characters, H5free_memory);
    return characters == nullptr ? "" : characters;
  }
  if (H5Tget_size(type) > H5Aget_storage_size(stored) || H5Tget_size(type) > UINT16_MAX) return {};
  std::string padded(H5Tget_size(type), '\0');
  file_->check(H5Aread(stored, type, padded.data()));
  return padded.substr(0, padded.find('\0'));
}

std::vector<std::int64_t> hdf5_node::scalar() const {
  if (H5Pget_external_count(file_->own(H5Dget_create_plist(id()))) != 0) return {};
  const auto read = [this](hid_t type, void* out) {
    file_->check(H5Dread(id(), type, H5S_ALL, H5S_ALL, H5P_DEFAULT, out));
  };
  return read_few_integers(file_->own(H5Dget_type(id())), file_->own(H5Dget_space(id())), read);
}

std::optional<std::vector<std::int64_t>> hdf5_node::integers(const char* attribute) const {
  if (file_->check(H5Aexists(id(), attribute)) == 0) return std::nullopt;
  const hdf5_id stored = file_->own(H5Aopen(id(), attribute, H5P_DEFAULT));
  return read_few_integers(
      file_->own(H5Aget_type(stored)), file_->own(H5Aget_space(stored)),
      [&](hid_t type, void* out) { file_->check(H5Aread(stored, type, out)); });
}

}  // namespace densefold::detail
