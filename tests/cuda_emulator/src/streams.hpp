/// Queued work. None of it runs until the host waits, so a missing wait gives a wrong answer.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include "cuda_emulator/control.hpp"

namespace cuda_emulator {

/// A point in a stream, reached once its first `steps` steps have run.
struct milestone {
  std::shared_ptr<CUstream_st> stream;
  std::size_t steps = 0;

  bool reached() const;
};

/// A point in the capture of a graph: how many nodes of each branch come before it.
struct captured_point {
  std::size_t capture;  ///< The capture's number.
  std::vector<std::size_t> nodes_before;
};

struct step {
  std::function<void()> work;  ///< May be empty.
  milestone prerequisite;
  /// Such a step is taken as soon as it can be. For a free, that is what shows a missing wait.
  bool takes_no_time = false;
};

enum class stream_kind : std::uint8_t { non_blocking, blocking, legacy };

}  // namespace cuda_emulator

/// The types behind the runtime's handles.
struct CUstream_st : std::enable_shared_from_this<CUstream_st> {
  cuda_emulator::milestone end() { return {shared_from_this(), finished + pending.size()}; }

  /// Whether new work here starts only after what `other` has queued, without being told to.
  bool waits_for(const CUstream_st& other) const {
    using enum cuda_emulator::stream_kind;
    return device == other.device && kind != other.kind && kind != non_blocking &&
           other.kind != non_blocking;
  }

  int device = 0;
  cuda_emulator::stream_kind kind{};
  bool destroyed = false;
  std::deque<cuda_emulator::step> pending;
  std::size_t finished = 0;
};

struct CUevent_st {
  int device = 0;
  cuda_emulator::milestone recorded;
  /// Set if the event was last recorded in a capture. It then marks no real work.
  std::optional<cuda_emulator::captured_point> captured = {};
};

namespace cuda_emulator {

class stream_set {
 public:
  CUstream_st* create(int device, stream_kind kind);

  /// Work already queued still runs.
  void destroy(CUstream_st& stream);

  bool is_alive(const CUstream_st* stream) const;

  /// Runs queued work until `goal` is reached, and as much besides as the schedule likes.
  void run_until(const milestone& goal, schedule order, std::minstd_rand& random);

  /// Takes every step that takes no time and has nothing to wait for.
  void catch_up();

  /// The end of every stream that has work to do.
  std::vector<milestone> unfinished() const;

 private:
  CUstream_st& choose(const milestone& goal, schedule order, std::minstd_rand& random) const;
  void forget_destroyed();

  std::vector<std::shared_ptr<CUstream_st>> streams_;  ///< Oldest first.
};

}  // namespace cuda_emulator
