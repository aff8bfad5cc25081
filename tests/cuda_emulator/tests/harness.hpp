/// What the emulator's own tests share.
#pragma once

#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <vector>

#include "cuda_emulator/control.hpp"

namespace cuda_emulator::test {

inline constexpr unsigned full_warp = ~0U;
inline constexpr int poisoned_int = static_cast<int>(0xA5A5A5A5);

/// Starts each test on a fresh machine, and checks that it leaks nothing.
class fixture : public testing::Test {
 protected:
  void SetUp() override {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    reset();
  }
  void TearDown() override { EXPECT_EQ(live_objects(), 0U); }
};

/// Integers in device memory, copied on the default stream.
class device_ints {
 public:
  explicit device_ints(std::size_t count) : count_(count) {
    EXPECT_EQ(cudaMalloc(&data_, count * sizeof(int)), cudaSuccess);
  }
  explicit device_ints(const std::vector<int>& values) : device_ints(values.size()) {
    copy(data_, values.data());
  }
  device_ints(const device_ints&) = delete;
  device_ints& operator=(const device_ints&) = delete;
  ~device_ints() { cudaFree(data_); }

  int* get() const { return static_cast<int*>(data_); }

  std::vector<int> read() const {
    std::vector<int> values(count_);
    copy(values.data(), data_);
    return values;
  }

 private:
  void copy(void* to, const void* from) const {
    EXPECT_EQ(cudaMemcpyAsync(to, from, count_ * sizeof(int), cudaMemcpyDefault), cudaSuccess);
    EXPECT_EQ(cudaStreamSynchronize(nullptr), cudaSuccess);
  }

  void* data_ = nullptr;
  std::size_t count_;
};

/// A stream that does not wait for the default stream.
class owned_stream {
 public:
  owned_stream() {
    EXPECT_EQ(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking), cudaSuccess);
  }
  owned_stream(const owned_stream&) = delete;
  owned_stream& operator=(const owned_stream&) = delete;
  ~owned_stream() { cudaStreamDestroy(handle_); }

  operator cudaStream_t() const { return handle_; }

 private:
  cudaStream_t handle_ = nullptr;
};

template <class kernel_function, class... arguments>
cudaError_t launch_on(cudaStream_t stream, dim3 blocks, dim3 threads, kernel_function kernel,
                      arguments... values) {
  cudaLaunchConfig_t config{};
  config.gridDim = blocks;
  config.blockDim = threads;
  config.stream = stream;
  return cudaLaunchKernelEx(&config, kernel, values...);
}

/// Runs `kernel(output, values...)`, and returns the output: one integer a thread, at first 0.
template <class kernel_function, class... arguments>
std::vector<int> run(unsigned blocks, unsigned threads, kernel_function kernel,
                     arguments... values) {
  const device_ints output(std::vector<int>(std::size_t{blocks} * threads));
  EXPECT_EQ(launch_on(nullptr, blocks, threads, kernel, output.get(), values...), cudaSuccess);
  return output.read();
}

/// The number of schedules under which `is_right()` is false.
template <class check>
int failing_schedules(check is_right) {
  int failures = 0;
  for (const schedule order : all_schedules) {
    reset({.order = order});
    if (!is_right()) ++failures;
  }
  return failures;
}

/// {formula(0), formula(1), ...}
template <class function>
std::vector<int> tabulate(int count, function formula) {
  std::vector<int> values(count);
  for (int i = 0; i < count; ++i) values[i] = formula(i);
  return values;
}

/// Expects a planted race to be reported under ThreadSanitizer, and otherwise to give a wrong
/// answer under some schedule.
template <class check>
void expect_race_is_caught(check is_right) {
#ifdef __SANITIZE_THREAD__
  EXPECT_DEATH((failing_schedules(is_right), std::abort()), "data race");
#else
  EXPECT_GT(failing_schedules(is_right), 0);
#endif
}

}  // namespace cuda_emulator::test
