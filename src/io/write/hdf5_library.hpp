#pragma once

#include <hdf5.h>

#include <utility>

namespace densefold::detail {

/// Held around every call of libhdf5, which may have been built for one thread only. While it is
/// held, libhdf5 prints no errors, and a fork waits. A thread may nest these locks.
class hdf5_lock {
 public:
  hdf5_lock();
  hdf5_lock(const hdf5_lock&) = delete;
  hdf5_lock& operator=(const hdf5_lock&) = delete;
  ~hdf5_lock();

 private:
  /// The error printer to restore, in case the program uses libhdf5 too.
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

/// Owns an identifier of any kind.
class hdf5_id {
 public:
  hdf5_id() = default;
  explicit hdf5_id(hid_t id) : id_(id) {}
  hdf5_id(hdf5_id&& other) noexcept : id_(other.release()) {}
  hdf5_id& operator=(hdf5_id&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~hdf5_id();

  operator hid_t() const { return id_; }
  hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

/// Call it under the lock for each file that we open (+1) or close (-1).
void count_open_files(int change);

}  // namespace densefold::detail
