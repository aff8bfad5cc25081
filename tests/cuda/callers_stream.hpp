#pragma once

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <chrono>
#include <thread>

#include "densefold/memory.hpp"

namespace densefold::test {

/// Defined by each test program.
bool is_emulated();

/// A stream of the program that calls the library.
class callers_stream {
 public:
  explicit callers_stream(unsigned flags = cudaStreamNonBlocking) {
    EXPECT_EQ(cudaStreamCreateWithFlags(&handle_, flags), cudaSuccess);
  }
  callers_stream(const callers_stream&) = delete;
  callers_stream& operator=(const callers_stream&) = delete;
  ~callers_stream() { cudaStreamDestroy(handle_); }

  operator cudaStream_t() const { return handle_; }

 private:
  cudaStream_t handle_ = nullptr;
};

/// Queues a copy that a real GPU starts only after a while, and the emulator only if something
/// waits for it.
inline void copy_late(bytes_view from, mutable_bytes_view to, cudaStream_t stream) {
  const auto dawdle = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(3)); };
  if (!is_emulated()) {
    EXPECT_EQ(cudaLaunchHostFunc(stream, dawdle, nullptr), cudaSuccess);
  }
  EXPECT_EQ(cudaMemcpyAsync(to.data, from.data, from.size, cudaMemcpyDefault, stream), cudaSuccess);
}

}  // namespace densefold::test
