#include "io/hdf5/driver.hpp"

#if __has_include(<H5FDdevelop.h>)
#include <H5FDdevelop.h>
#endif

#include <algorithm>
#include <new>

namespace densefold::detail {
namespace {

constexpr haddr_t largest_hdf5_address = haddr_t{1} << 62;

struct driver_file : H5FD_t {
  driver_state* state;
};

driver_state& state_of(const H5FD_t* file) { return *static_cast<const driver_file*>(file)->state; }

H5FD_t* driver_open(const char* /*name*/, unsigned /*flags*/, hid_t access_list, haddr_t /*most*/) {
  // There is none when libhdf5 follows a link to another file.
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

/// libhdf5 would refuse all of an input that is shorter than it should be.
haddr_t driver_get_size(const H5FD_t* file, H5FD_mem_t /*kind*/) {
  return state_of(file).input != nullptr ? largest_hdf5_address : state_of(file).written_size;
}

herr_t driver_read(H5FD_t* file, H5FD_mem_t /*kind*/, hid_t /*transfer*/, haddr_t offset,
                   std::size_t size, void* buffer) try {
  driver_state& state = state_of(file);
  state.last_read = {offset, size};
  if (buffer == &state.nowhere) return 0;
  const std::span bytes(static_cast<char*>(buffer), size);
  if (state.input != nullptr) {
    if (state.input->read_at(offset, bytes) == size) return 0;
    state.has_read_past_end = true;
    return -1;
  }
  std::ranges::fill(bytes, 0);
  if (state.output != nullptr) state.output->read_at(offset, bytes);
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

/// Room that was set aside at the end, and not used, must be in the file too.
herr_t driver_extend(H5FD_t* file, hid_t transfer, hbool_t /*is_closing*/) {
  const driver_state& state = state_of(file);
  if (state.input != nullptr || state.written_size >= state.stated_size) return 0;
  return driver_write(file, H5FD_MEM_DRAW, transfer, state.stated_size - 1, 1, "");
}

}  // namespace

hid_t use_own_driver(hid_t access_list, driver_state& state) {
  H5FD_class_t driver{};
#ifdef H5FD_CLASS_VERSION
  driver.version = H5FD_CLASS_VERSION;
  driver.value = 511;  // From 256 to 511 need not be registered.
#endif
  driver.name = "densefold";
  driver.maxaddr = largest_hdf5_address;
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

  hdf5_id id(H5FDregister(&driver));
  driver_state* const address = &state;
  const bool is_set =
      id >= 0 && H5Pset_driver(access_list, id, static_cast<const void*>(&address)) >= 0;
  return is_set ? id.release() : H5I_INVALID_HID;
}

}  // namespace densefold::detail
