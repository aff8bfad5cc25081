#include "streams.hpp"

#include <algorithm>
#include <utility>

namespace cuda_emulator {
namespace {

bool can_move(const CUstream_st& stream) {
  return !stream.pending.empty() && stream.pending.front().prerequisite.reached();
}

void take_step(CUstream_st& stream) {
  if (const auto& work = stream.pending.front().work) work();
  stream.pending.pop_front();
  ++stream.finished;
}

}  // namespace

bool milestone::reached() const { return stream == nullptr || stream->finished >= steps; }

CUstream_st* stream_set::create(int device, stream_kind kind) {
  CUstream_st* stream = streams_.emplace_back(std::make_shared<CUstream_st>()).get();
  stream->device = device;
  stream->kind = kind;
  return stream;
}

void stream_set::destroy(CUstream_st& stream) {
  stream.destroyed = true;
  forget_destroyed();
}

bool stream_set::is_alive(const CUstream_st* stream) const {
  return std::ranges::any_of(
      streams_, [&](const auto& known) { return known.get() == stream && !known->destroyed; });
}

void stream_set::run_until(const milestone& goal, schedule order, std::minstd_rand& random) {
  while (!goal.reached()) {
    take_step(choose(goal, order, random));
    catch_up();
  }
}

void stream_set::catch_up() {
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    for (const auto& stream : streams_) {
      for (; can_move(*stream) && stream->pending.front().takes_no_time; has_moved = true) {
        take_step(*stream);
      }
    }
  }
  forget_destroyed();
}

std::vector<milestone> stream_set::unfinished() const {
  std::vector<milestone> ends;
  for (const auto& stream : streams_) {
    if (!stream->pending.empty()) ends.push_back(stream->end());
  }
  return ends;
}

CUstream_st& stream_set::choose(const milestone& goal, schedule order,
                                std::minstd_rand& random) const {
  if (order == schedule::lazy) {
    CUstream_st* needed = goal.stream.get();
    while (!can_move(*needed)) needed = needed->pending.front().prerequisite.stream.get();
    return *needed;
  }
  std::vector<CUstream_st*> movable;
  for (const auto& stream : streams_) {
    if (can_move(*stream)) movable.push_back(stream.get());
  }
  if (order == schedule::oldest_first) return *movable.front();
  if (order == schedule::newest_first) return *movable.back();
  return *movable[random() % movable.size()];
}

void stream_set::forget_destroyed() {
  std::erase_if(streams_,
                [](const auto& stream) { return stream->destroyed && stream->pending.empty(); });
}

}  // namespace cuda_emulator
