#pragma once

#include <array>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <future>
#include <mutex>

#include "densefold/events/table.hpp"
#include "densefold/io/reader.hpp"

namespace densefold::preprocess {

/// Reads and decodes a recording a few blocks ahead of their use, on a thread of its own.
class read_ahead {
 public:
  struct block {
    events::view events{};  ///< Empty only at the end.
    std::uint64_t position_bytes = 0;
  };

  /// Nothing else may use `file` until this is destroyed, or has given the end. `threads` are the
  /// reader's; with one, each block is read when it is wanted.
  read_ahead(io::reader& file, unsigned threads);
  read_ahead(const read_ahead&) = delete;
  read_ahead& operator=(const read_ahead&) = delete;
  ~read_ahead();

  /// Valid until the next call. Throws what the reader does.
  block next();

 private:
  struct slot {
    events::table events;
    std::uint64_t position_bytes = 0;
  };

  void read_all();
  void change(const std::function<void()>& edit);

  io::reader& file_;
  std::uint64_t block_events_;
  std::array<slot, 4> ring_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t num_filled_ = 0;
  std::uint64_t num_taken_ = 0;  ///< The last of these is still in use.
  bool has_ended_ = false;       ///< Either side may say so.
  std::future<void> reading_;
};

}  // namespace densefold::preprocess
