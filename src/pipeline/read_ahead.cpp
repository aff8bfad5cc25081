#include "pipeline/read_ahead.hpp"

#include <algorithm>

#include "io/table_columns.hpp"
#include "io/threads.hpp"

namespace densefold::preprocess {

// Small blocks stay in the cache, but each of the reader's threads needs a share.
read_ahead::read_ahead(io::reader& file, unsigned threads)
    : file_(file), block_events_(std::clamp(threads, 2U, 64U) << 15) {
  if (threads == 1) return;
  reading_ = detail::in_background([this] {
    const auto end = [this] { change([this] { has_ended_ = true; }); };
    try {
      read_all();
    } catch (...) {
      end();
      throw;
    }
    end();
  });
}

read_ahead::~read_ahead() {
  change([this] { has_ended_ = true; });
}

void read_ahead::change(const std::function<void()>& edit) {
  const std::lock_guard lock(mutex_);
  edit();
  changed_.notify_all();
}

void read_ahead::read_all() {
  for (;;) {
    const detail::table_columns read(file_.next_events(block_events_));
    if (read.t.empty()) return;
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock,
                    [this] { return has_ended_ || num_filled_ + 1 < num_taken_ + ring_.size(); });
      if (has_ended_) return;
    }
    slot& free = ring_[num_filled_ % ring_.size()];
    free.events.t.assign(read.t.begin(), read.t.end());
    free.events.x.assign(read.x.begin(), read.x.end());
    free.events.y.assign(read.y.begin(), read.y.end());
    free.events.p.assign(read.p.begin(), read.p.end());
    free.position_bytes = file_.position_bytes();
    change([this] { ++num_filled_; });
  }
}

read_ahead::block read_ahead::next() {
  if (!reading_.valid()) return {file_.next_events(block_events_), file_.position_bytes()};
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return has_ended_ || num_taken_ < num_filled_; });
  if (num_taken_ == num_filled_) {
    lock.unlock();
    reading_.get();
    return {};
  }
  const slot& full = ring_[num_taken_++ % ring_.size()];
  changed_.notify_all();
  return {full.events, full.position_bytes};
}

}  // namespace densefold::preprocess
