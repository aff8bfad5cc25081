#include "io/write/hdf5_library.hpp"

#include <pthread.h>

#include <cstdlib>
#include <mutex>

namespace densefold::detail {
namespace {

// Not a recursive mutex, which a forked child could not release.
std::mutex hdf5_mutex;
thread_local int hdf5_locks_held = 0;
ssize_t our_open_files = 0;

[[maybe_unused]] const int forks_wait_for_hdf5 = pthread_atfork(
    [] { hdf5_mutex.lock(); }, [] { hdf5_mutex.unlock(); }, [] { hdf5_mutex.unlock(); });

/// libhdf5 shuts itself down at exit, even while threads still use it, and prints if a damaged file
/// made it leak. So we let it do that only for a program that counts on it to close its own files.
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

void count_open_files(int change) { our_open_files += change; }

}  // namespace densefold::detail
