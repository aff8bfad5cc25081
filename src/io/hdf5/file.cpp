#include "io/hdf5/file.hpp"

#include <array>

#include "core/fail.hpp"

namespace densefold::detail {
namespace {

/// The innermost of this thread's errors.
std::string last_hdf5_error() {
  std::array<char, 200> cause{"libhdf5 gives no reason"};
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* out) -> herr_t {
    auto& text = *static_cast<decltype(cause)*>(out);
    if (depth > 0 || error->desc == nullptr) return 0;
    text[std::string_view(error->desc).copy(text.data(), text.size() - 1)] = 0;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  return cause.data();
}

}  // namespace

hdf5_file::hdf5_file(const input_file& input) : state_{.input = &input}, name_(input.name()) {
  const hdf5_lock lock;
  id_ = own(H5Fopen("input", H5F_ACC_RDONLY, make_access_list()));
  is_cut_ = state_.stated_size > input.size_bytes();
  count_open_files(1);
}

hdf5_file::hdf5_file(output_file& output) : state_{.output = &output}, name_(output.path()) {
  const hdf5_lock lock;
  id_ = own(H5Fcreate("output", H5F_ACC_TRUNC, H5P_DEFAULT, make_access_list()));
  count_open_files(1);
}

hdf5_file::~hdf5_file() {
  if (id_ < 0) return;
  const hdf5_lock lock;
  state_.output = nullptr;
  id_ = {};
  count_open_files(-1);
}

void hdf5_file::close() {
  const hdf5_lock lock;
  count_open_files(-1);
  check(H5Fclose(id_.release()));
}

hdf5_id hdf5_file::make_access_list() {
  hdf5_id list = own(H5Pcreate(H5P_FILE_ACCESS));
  driver_ = own(use_own_driver(list, state_));

  // By default it would keep the index of every chunk that has passed, up to hundreds of megabytes.
  H5AC_cache_config_t cache{};
  cache.version = H5AC__CURR_CACHE_CONFIG_VERSION;
  check(H5Pget_mdc_config(list, &cache));
  cache.initial_size = cache.min_size = cache.max_size = std::size_t{128} << 10;
  check(H5Pset_mdc_config(list, &cache));
  return list;
}

// H5Dget_chunk_info_by_coord would tell, but in HDF5 1.10 it goes through all the chunks before.
stored_chunk hdf5_file::locate(hid_t dataset, const std::string& path,
                               const hsize_t* corner) const {
  const hdf5_lock lock;
  std::uint32_t skipped = 0;
#if H5_VERS_MAJOR >= 2
  std::size_t room = SIZE_MAX;
  const herr_t result =
      H5Dread_chunk2(dataset, H5P_DEFAULT, corner, &skipped, &state_.nowhere, &room);
#else
  const herr_t result = H5Dread_chunk(dataset, H5P_DEFAULT, corner, &skipped, &state_.nowhere);
#endif
  if (result < 0) throw_last_error("a chunk of " + path + " is lost, or was never written: ");
  return {state_.last_read, skipped};
}

void hdf5_file::throw_last_error(const std::string& context) const {
  if (state_.failure) std::rethrow_exception(state_.failure);
  if (state_.input == nullptr) fail<io_error>("cannot write ", name_, ": ", last_hdf5_error());
  if (std::exchange(state_.has_read_past_end, false)) {
    fail<past_the_cut>(name_, " was cut short at byte ", input().size_bytes().value_or(0),
                       ", before what describes its events");
  }
  fail<data_error>(name_, " is damaged, probably near byte ", state_.last_read.offset, ": ",
                   context, last_hdf5_error());
}

}  // namespace densefold::detail
