#pragma once

#include <hdf5.h>

#include <cstdint>
#include <exception>
#include <utility>

#include "io/write/output_file.hpp"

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

/// A file that libhdf5 is writing, which is complete only after `close`. It must outlive the
/// identifiers of what is in it.
///
/// libhdf5 reaches it through a driver of ours. So it uses the descriptor that we opened, and takes
/// no lock.
class new_hdf5_file {
 public:
  /// What the driver shares with the file.
  struct driver_state {
    output_file* output;  ///< Without one, what is written is dropped.
    /// Where the file ends according to libhdf5.
    std::uint64_t stated_size = 0;
    std::uint64_t written_size = 0;
    /// libhdf5 is not told of a failed write, since it could then no longer close the file.
    std::exception_ptr failure{};
  };

  explicit new_hdf5_file(output_file& output);
  new_hdf5_file(const new_hdf5_file&) = delete;
  new_hdf5_file& operator=(const new_hdf5_file&) = delete;
  ~new_hdf5_file();

  hid_t id() const { return id_; }

  /// Passes on the result of a call of libhdf5, or throws why it failed. Under the lock.
  template <class Result>
  Result check(Result result) const {
    if (result < 0 || state_.failure) throw_last_error();
    return result;
  }
  hdf5_id own(hid_t result) const {
    hdf5_id owner(result);
    check(result);
    return owner;
  }

  void close();

 private:
  hdf5_id make_access_list();
  [[noreturn]] void throw_last_error() const;

  driver_state state_;
  hdf5_id driver_;
  hdf5_id id_;
};

}  // namespace densefold::detail
