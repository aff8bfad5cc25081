#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "io/read/compressed/decompressor.hpp"
#include "io/threads.hpp"

namespace densefold::detail {

/// The threads that decompress a batch of a file's chunks, each with decompressors of its own.
class batch_decompressor {
 public:
  /// `threads` is the option of that name.
  explicit batch_decompressor(unsigned threads) : wanted_threads_(threads) {}

  /// Until this is called, only the caller's thread works. A short read is not worth more.
  void enable_threads() {
    constexpr unsigned max_useful_threads = 16;
    if (workers_) return;
    workers_.emplace(std::min(thread_count(wanted_threads_), max_useful_threads));
    by_thread_.resize(workers_->size());
  }

  std::size_t num_threads() const { return by_thread_.size(); }

  /// Calls `task(i, thread)` for each i below `count`, and waits.
  template <class Task>
  void run(std::size_t count, const Task& task) {
    if (workers_ && count > 1) return workers_->run(count, task);
    for (std::size_t i = 0; i < count; ++i) task(i, 0);
  }

  /// The decompressor of a task's `thread`. Outside `run`, any thread's may be used.
  frame_decompressor& of(std::size_t thread, codec kind) {
    std::unique_ptr<frame_decompressor>& own = by_thread_[thread][kind];
    if (!own) own = frame_decompressor::of(kind);
    return *own;
  }

 private:
  using by_codec = std::map<codec, std::unique_ptr<frame_decompressor>>;

  unsigned wanted_threads_;
  std::optional<worker_team> workers_;
  std::vector<by_codec> by_thread_ = std::vector<by_codec>(1);
};

}  // namespace densefold::detail
