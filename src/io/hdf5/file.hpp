#pragma once

#include <cstdint>
#include <string>

#include "densefold/error.hpp"
#include "io/hdf5/driver.hpp"

namespace densefold::detail {

/// What was asked for lies beyond the end of a file that was cut short.
struct past_the_cut : data_error {
  using data_error::data_error;
};

struct stored_chunk {
  byte_range bytes;
  std::uint32_t skipped_filters = 0;
};

/// A file that libhdf5 has open. It must outlive the identifiers of what is in it.
class hdf5_file {
 public:
  /// `input` is not a pipe.
  explicit hdf5_file(const input_file& input);
  /// Makes an empty one, which is complete only after `close`.
  explicit hdf5_file(output_file& output);
  hdf5_file(const hdf5_file&) = delete;
  hdf5_file& operator=(const hdf5_file&) = delete;
  ~hdf5_file();

  hid_t id() const { return id_; }
  const input_file& input() const { return *state_.input; }
  bool is_cut() const { return is_cut_; }

  /// Passes on the result of a call of libhdf5, or throws why it failed. Under the lock.
  template <class Result>
  Result check(Result result) const {
    if (result < 0 || state_.failure) throw_last_error("");
    return result;
  }
  hdf5_id own(hid_t result) const {
    hdf5_id owner(result);
    check(result);
    return owner;
  }

  /// Where the chunk of `dataset`, which is called `path`, that begins at `corner` is stored.
  stored_chunk locate(hid_t dataset, const std::string& path, const hsize_t* corner) const;

  void close();

 private:
  hdf5_id make_access_list();
  [[noreturn]] void throw_last_error(const std::string& context) const;

  mutable driver_state state_;
  std::string name_;
  bool is_cut_ = false;
  hdf5_id driver_;
  hdf5_id id_;
};

}  // namespace densefold::detail
