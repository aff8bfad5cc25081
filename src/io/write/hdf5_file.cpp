#include "io/write/hdf5_file.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <new>

#include "base/errors.hpp"

#if __has_include(<H5FDdevelop.h>)
#include <H5FDdevelop.h>
#endif

namespace densefold::detail {
namespace {

// Not a recursive mutex, which a forked child could not release.
std::mutex hdf5_mutex;
thread_local int hdf5_locks_held = 0;
ssize_t our_open_files = 0;  ///< Guarded by the mutex.

[[maybe_unused]] const int forks_wait_for_hdf5 = pthread_atfork(
    [] { hdf5_mutex.lock(); }, [] { hdf5_mutex.unlock(); }, [] { hdf5_mutex.unlock(); });

/// libhdf5 shuts itself down at exit, even while threads still use it. So we let it do that only
/// for a program that counts on it to close its own files.
void take_over_shutdown() {
  if (H5dont_atexit() < 0) return;
  std::atexit([] {
    const hdf5_lock lock;
    if (H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE) > our_open_files) H5close();
  });
}

}  // namespace

hdf5_lock::hdf5_lock() {
  if (hdf5_locks_held++ > 0) return;
  hdf5_mutex.lock();
  static bool has_started = false;
  if (!std::exchange(has_started, true)) take_over_shutdown();
  H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

hdf5_lock::~hdf5_lock() {
  if (--hdf5_locks_held > 0) return;
  H5Eclear2(H5E_DEFAULT);
  H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_);
  hdf5_mutex.unlock();
}

hdf5_id::~hdf5_id() {
  if (id_ < 0) return;
  const hdf5_lock lock;
  H5Idec_ref(id_);
}

namespace {

using driver_state = new_hdf5_file::driver_state;

struct driver_file : H5FD_t {
  driver_state* state;
};

driver_state& state_of(const H5FD_t* file) { return *static_cast<const driver_file*>(file)->state; }

H5FD_t* driver_open(const char* /*name*/, unsigned /*flags*/, hid_t access_list, haddr_t /*most*/) {
  const auto* state = static_cast<driver_state* const*>(H5Pget_driver_info(access_list));
  return state == nullptr ? nullptr : new (std::nothrow) driver_file{{}, *state};
}

herr_t driver_close(H5FD_t* file) {
  delete static_cast<driver_file*>(file);
  return 0;
}

haddr_t driver_get_stated_size(const H5FD_t* file, H5FD_mem_t /*kind*/) {
  return state_of(file).stated_size;
}

herr_t driver_set_stated_size(H5FD_t* file, H5FD_mem_t /*kind*/, haddr_t size) {
  state_of(file).stated_size = size;
  return 0;
}

haddr_t driver_get_size(const H5FD_t* file, H5FD_mem_t /*kind*/) {
  return state_of(file).written_size;
}

herr_t driver_read(H5FD_t* file, H5FD_mem_t /*kind*/, hid_t /*transfer*/, haddr_t offset,
                   std::size_t size, void* buffer) try {
  const std::span bytes(static_cast<char*>(buffer), size);
  std::ranges::fill(bytes, 0);
  if (output_file* output = state_of(file).output) output->read_at(offset, bytes);
  return 0;
} catch (...) {
  state_of(file).failure = std::current_exception();
  return -1;
}

herr_t driver_write(H5FD_t* file, H5FD_mem_t /*kind*/, hid_t /*transfer*/, haddr_t offset,
                    std::size_t size, const void* buffer) try {
  driver_state& state = state_of(file);
  state.written_size = std::max<std::uint64_t>(state.written_size, offset + size);
  if (state.output == nullptr || state.failure) return 0;
  state.output->write_at(offset, {static_cast<const char*>(buffer), size});
  return 0;
} catch (...) {
  state_of(file).failure = std::current_exception();
  return 0;
}

/// Extends the file over space that libhdf5 allocated at the end and never wrote.
herr_t driver_extend(H5FD_t* file, hid_t transfer, hbool_t /*is_closing*/) {
  const driver_state& state = state_of(file);
  if (state.written_size >= state.stated_size) return 0;
  return driver_write(file, H5FD_MEM_DRAW, transfer, state.stated_size - 1, 1, "");
}

hid_t register_driver() {
  H5FD_class_t driver{};
#ifdef H5FD_CLASS_VERSION
  driver.version = H5FD_CLASS_VERSION;
  driver.value = 511;  // From 256 to 511 need not be registered.
#endif
  driver.name = "densefold";
  driver.maxaddr = haddr_t{1} << 62;
  driver.fc_degree = H5F_CLOSE_WEAK;
  driver.fapl_size = sizeof(driver_state*);
  driver.open = driver_open;
  driver.close = driver_close;
  driver.get_eoa = driver_get_stated_size;
  driver.set_eoa = driver_set_stated_size;
  driver.get_eof = driver_get_size;
  driver.read = driver_read;
  driver.write = driver_write;
  driver.truncate = driver_extend;
  return H5FDregister(&driver);
}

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

new_hdf5_file::new_hdf5_file(output_file& output) : state_{&output} {
  const hdf5_lock lock;
  const hdf5_id creation_list = own(H5Pcreate(H5P_FILE_CREATE));
  check(H5Pset_obj_track_times(creation_list, false));
  id_ = own(H5Fcreate("output", H5F_ACC_TRUNC, creation_list, make_access_list()));
  ++our_open_files;
}

new_hdf5_file::~new_hdf5_file() {
  if (id_ < 0) return;
  const hdf5_lock lock;
  state_.output = nullptr;
  id_ = {};
  --our_open_files;
}

void new_hdf5_file::close() {
  const hdf5_lock lock;
  --our_open_files;
  check(H5Fclose(id_.release()));
}

hdf5_id new_hdf5_file::make_access_list() {
  hdf5_id list = own(H5Pcreate(H5P_FILE_ACCESS));
  driver_ = own(register_driver());
  driver_state* const address = &state_;
  check(H5Pset_driver(list, driver_, static_cast<const void*>(&address)));
  // The oldest format in which all headers and indexes have checksums.
  check(H5Pset_libver_bounds(list, H5F_LIBVER_V110, H5F_LIBVER_V110));

  // By default it would keep the index of every chunk that has passed, up to hundreds of megabytes.
  H5AC_cache_config_t cache{};
  cache.version = H5AC__CURR_CACHE_CONFIG_VERSION;
  check(H5Pget_mdc_config(list, &cache));
  cache.initial_size = cache.min_size = cache.max_size = std::size_t{128} << 10;
  check(H5Pset_mdc_config(list, &cache));
  return list;
}

void new_hdf5_file::throw_last_error() const {
  if (state_.failure) std::rethrow_exception(state_.failure);
  fail<io_error>("cannot write ", state_.output->path().string(), ": ", last_hdf5_error());
}

}  // namespace densefold::detail
