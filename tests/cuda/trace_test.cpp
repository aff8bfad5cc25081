// The NVTX ranges of each call, seen as a profiler sees them.

#include <gtest/gtest.h>
// Only NVTX's types are needed here.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <string>
#include <vector>

#include "cuda/runtime/trace.hpp"
#include "cuda_emulator/control.hpp"
#include "densefold/bitmap.hpp"
#include "events/streams.hpp"

namespace densefold::test {
namespace {

/// Each range's domain, the ranges around it and its own name, as in "densefold/outer/inner".
using range_paths = std::vector<std::string>;

struct profile {
  range_paths begun;
  range_paths open;
};

thread_local profile* current_profile = nullptr;

/// The handle is the name itself, which the library gives as a literal.
nvtxDomainHandle_t on_create_domain(const char* name) {
  return reinterpret_cast<nvtxDomainHandle_t>(const_cast<char*>(name));
}

int on_push_range(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* attributes) {
  if (current_profile == nullptr) return 0;
  range_paths& open = current_profile->open;
  const std::string parent = open.empty() ? reinterpret_cast<const char*>(domain) : open.back();
  open.push_back(parent + "/" + attributes->message.ascii);
  current_profile->begun.push_back(open.back());
  return 0;
}

int on_pop_range(nvtxDomainHandle_t /*domain*/) {
  if (current_profile != nullptr) current_profile->open.pop_back();
  return 0;
}

int attach_profiler(NvtxGetExportTableFunc_t get_table) {
  const auto* const callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  if (callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size) == 0) return 0;
  *table[NVTX_CBID_CORE2_DomainCreateA] = reinterpret_cast<NvtxFunctionPointer>(on_create_domain);
  *table[NVTX_CBID_CORE2_DomainRangePushEx] = reinterpret_cast<NvtxFunctionPointer>(on_push_range);
  *table[NVTX_CBID_CORE2_DomainRangePop] = reinterpret_cast<NvtxFunctionPointer>(on_pop_range);
  return 1;
}

/// The ranges that `action` begins on this thread. It must end them all.
range_paths ranges_of(const auto& action) {
  profile seen;
  current_profile = &seen;
  EXPECT_NO_THROW(action());
  current_profile = nullptr;
  EXPECT_EQ(seen.open, range_paths{});
  return seen.begun;
}

TEST(gpu_trace, ranges_nest_and_do_not_start_cuda) {
  using detail::cuda::trace_range;
  cuda_emulator::reset();
  EXPECT_EQ(ranges_of([] {
              const trace_range outer("outer");
              for (const char* name : {"first", "second"}) const trace_range inner(name);
            }),
            (range_paths{"densefold/outer", "densefold/outer/first", "densefold/outer/second"}));
  EXPECT_EQ(cuda_emulator::activity_so_far().calls, 0);
}

TEST(gpu_trace, folds_and_filters_are_marked) {
  context gpu = context::open("cuda");
  const auto count_of = [](const std::string& name, const auto& call) {
    return std::ranges::count_if(
        ranges_of(call), [&](const std::string& path) { return path.ends_with("/" + name); });
  };
  const auto found = bitmap::bits::from_string("110");
  const bitmap::model served({{bitmap::attention::mamba, 32}});
  const bitmap::bits keys(served.num_bits(64));
  EXPECT_EQ(count_of("fold", [&] { fold(gpu, found, bitmap::shape{3, 1, {-1}}); }), 1);
  EXPECT_EQ(count_of("prompt", [&] { find_hit(gpu, keys, served, bitmap::prompt{64}); }), 1);
  EXPECT_EQ(count_of("highest bit", [&] { highest_set_bit(gpu, found); }), 1);
  EXPECT_EQ(count_of("filter", [&] { events::filter(gpu, at_times({1, 2}), {.sensor = {1, 1}}); }),
            1);
}

TEST(gpu_trace, a_job_and_a_stream_mark_their_stages) {
  context gpu = context::open("cuda");
  const events::frame_options options{.sensor = {1, 1}, .count = 1};
  const stream input = at_times({1, 2});
  const range_paths of_job = ranges_of([&] { frames(gpu, input, options); });
  for (const char* stage : {"check events", "make segments", "download"}) {
    EXPECT_EQ(std::ranges::count(of_job, std::string("densefold/job/") + stage), 1) << stage;
  }
  const range_paths of_stream =
      ranges_of([&] { stream_frames(gpu, options).push(input, [](const events::window&) {}); });
  for (const char* stage : {"/check events", "/sweep", "/hand over"}) {
    EXPECT_TRUE(std::ranges::any_of(of_stream, [&](const std::string& path) {
      return path.ends_with(stage);
    })) << stage;
  }
}

}  // namespace
}  // namespace densefold::test

// NVTX calls this on first use, if a program defines it.
extern "C" {
NvtxInitializeInjectionNvtxFunc_t InitializeInjectionNvtx2_fnptr = densefold::test::attach_profiler;
}
