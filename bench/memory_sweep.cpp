// EVT3 words to frames on a GPU, for streams up to four times the card's memory, as a share of the
// rate at which pinned memory is copied. Windows are compared with the CPU's.

#include <cuda_runtime_api.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "densefold/events.hpp"
#include "io/write/evt_encoder.hpp"
#include "scene/scene.hpp"

namespace densefold::bench {
namespace {

constexpr const char* usage = R"(usage: densefold_memory_sweep [--risk-managed] [--toy]

  --risk-managed  Also sweep the managed mode, which oversubscribes the card. That can stall every
                  program on it, or hang it until a reset. Never use it on a shared GPU.
  --toy           Use tiny sizes, to check this program. The rates then mean nothing.
)";

/// EVT3's clock wraps after this long, so a clip of that length can follow itself for ever.
constexpr std::int64_t clip_us = std::int64_t{1} << 24;
constexpr double card_multiples[] = {0.25, 1, 2, 4};

struct sizes {
  events::sensor_size sensor{1280, 720};
  std::uint64_t clip_events = 16'000'000;
  std::int64_t time_step_us = 16;  ///< A busy camera sends many events under each time word.
  std::uint64_t input_bytes = std::uint64_t{2} << 30;
  std::uint64_t card_bytes = 0;
  /// While it is timed, since comparing a window takes about as long as making it.
  std::uint64_t windows_per_check = 101;
};
constexpr sizes toy_sizes{{8, 8}, 10'000, 1 << 17, 640 << 10, 128 << 10, 1};

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double giga(std::uint64_t count) { return static_cast<double>(count) / 1e9; }

std::uint64_t first_card_bytes() {
  cudaDeviceProp card{};
  if (cudaGetDeviceProperties(&card, 0) != cudaSuccess) {
    throw std::runtime_error("cannot ask for the size of the card");
  }
  return card.totalGlobalMem;
}

std::uint64_t free_host_bytes() {
  return static_cast<std::uint64_t>(sysconf(_SC_AVPHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

class memory_sweep {
 public:
  explicit memory_sweep(const sizes& chosen) : sizes_(chosen) {
    if (sizes_.card_bytes == 0) sizes_.card_bytes = first_card_bytes();
    events_ = scene::generate({sizes_.sensor, sizes_.clip_events, clip_us});
    for (std::int64_t& t : events_.t) t -= t % sizes_.time_step_us;
    clip_ = detail::evt_encoder(events::raw_format::evt3).encode(events_);
    input_clips_ = clips_in(static_cast<double>(sizes_.input_bytes));
    pinned_input_ = repeat_clip(gpu_, input_clips_, memory_kind::pinned);
    copy_rate_ = measure_copy_rate();
    std::printf("%s\nEVT3 at %.1f bytes an event. Pinned memory is copied at %.1f GB/s.\n",
                list_backends().at(1).detail.c_str(), giga(clip_.size()) / giga(events_.size()),
                copy_rate_);
  }

  void print_bus_use() {
    const std::uint64_t size_bytes = pinned_input_.size_bytes();
    std::printf("\nMode device, with a budget of a tenth of a stream of %.2f GB:\n\n",
                giga(size_bytes));
    print_heading("Input and output", "Events a window");
    context gpu = context::open("cuda", {.budget_bytes = size_bytes / 10});
    const storage pageable_input = repeat_clip(gpu, input_clips_, memory_kind::host);
    const auto measure = [&](const storage& input, memory_kind output) {
      for (const std::int64_t windows : {1, 16}) {
        player frames(*this, gpu, windows, output);
        frames.play(input, input_clips_, 1);
        print_row(std::string(to_string(input.memory())) + " to " + std::string(to_string(output)),
                  giga(events_.size()) * 1e9 / windows, input_clips_,
                  frames.play(input, input_clips_, sizes_.windows_per_check));
      }
    };
    measure(pinned_input_, memory_kind::device);
    measure(pinned_input_, memory_kind::pinned);
    measure(pageable_input, memory_kind::host);
  }

  void print_sweep(bool includes_managed) {
    std::printf("\nWith a budget of half of a card of %.2f GB:\n\n", giga(sizes_.card_bytes));
    print_heading("Mode", "Stream / card");
    sweep(gpu_memory::device);
    if (includes_managed) sweep(gpu_memory::managed);
  }

 private:
  /// A stream of frames, and what the CPU makes of one clip.
  class player {
   public:
    player(const memory_sweep& owner, context& gpu, std::int64_t windows_per_clip,
           memory_kind output)
        : gpu_(gpu),
          clip_bytes_(owner.clip_.size()),
          windows_per_clip_(windows_per_clip),
          frames_(events::stream_frames(gpu, options(owner, output))) {
      context cpu = context::open("cpu");
      expected_ = events::frames(cpu, owner.events_, options(owner, memory_kind::host));
      fetched_ = gpu.allocate(expected_.bytes().size / windows_per_clip, memory_kind::pinned);
    }

    /// Pushes the input as often as it takes. Returns the seconds.
    double play(const storage& input, std::uint64_t clips, std::uint64_t windows_per_check) {
      const auto check = [&](const events::window& made) {
        if (made.index % windows_per_check != 0) return;
        const std::uint64_t size_bytes = made.values.size_bytes();
        gpu_.copy({made.values.data, size_bytes, made.values.memory}, fetched_.bytes());
        const auto* expected = static_cast<const char*>(expected_.bytes().data) +
                               made.index % windows_per_clip_ * size_bytes;
        if (std::memcmp(fetched_.data(), expected, size_bytes) != 0) {
          throw std::runtime_error("window " + std::to_string(made.index) + " is not the CPU's");
        }
      };
      frames_.reset();
      const double seconds = seconds_of([&] {
        for (std::uint64_t left = clips * clip_bytes_, size = 0; left > 0; left -= size) {
          size = std::min(left, input.size_bytes());
          frames_.push({events::raw_format::evt3, {input.data(), size, input.memory()}}, check);
        }
        frames_.flush(check);
      });
      if (frames_.report().num_windows != clips * windows_per_clip_) {
        throw std::runtime_error("the number of windows is wrong");
      }
      return seconds;
    }

   private:
    events::frame_options options(const memory_sweep& owner, memory_kind memory) const {
      return {.sensor = owner.sizes_.sensor,
              .window_us = static_cast<double>(clip_us) / static_cast<double>(windows_per_clip_),
              .start_us = 0,
              .memory = memory};
    }

    context& gpu_;
    std::uint64_t clip_bytes_;
    std::uint64_t windows_per_clip_;
    events::stream frames_;
    tensor expected_;
    storage fetched_;
  };

  std::uint64_t clips_in(double size_bytes) const {
    return std::max<std::uint64_t>(size_bytes / static_cast<double>(clip_.size()), 1);
  }

  storage repeat_clip(context& gpu, std::uint64_t clips, memory_kind memory) const {
    storage input = gpu.allocate(clips * clip_.size(), memory);
    for (std::uint64_t i = 0; i < clips; ++i) {
      std::ranges::copy(clip_, static_cast<char*>(input.data()) + i * clip_.size());
    }
    return input;
  }

  double measure_copy_rate() {
    storage target = gpu_.allocate(clip_.size(), memory_kind::device);
    const bytes_view source{pinned_input_.data(), clip_.size(), memory_kind::pinned};
    double best = 0;
    for (int turn = 0; turn < 20; ++turn) {
      best = std::max(best,
                      giga(source.size) / seconds_of([&] { gpu_.copy(source, target.bytes()); }));
    }
    return best;
  }

  // The mode device is given one pinned buffer again and again. Managed memory holds the whole
  // stream.
  void sweep(gpu_memory mode) {
    const bool is_managed = mode == gpu_memory::managed;
    context gpu = context::open("cuda", {.memory = mode, .budget_bytes = sizes_.card_bytes / 2});
    player frames(*this, gpu, 1, memory_kind::pinned);
    frames.play(pinned_input_, input_clips_, 1);
    for (const double multiple : card_multiples) {
      const std::uint64_t clips = clips_in(multiple * static_cast<double>(sizes_.card_bytes));
      if (is_managed && clips * clip_.size() > free_host_bytes() / 4 * 3) {
        std::printf("| managed | %g | too large for the host | | |\n", multiple);
        continue;
      }
      const storage whole = is_managed ? repeat_clip(gpu, clips, memory_kind::managed) : storage();
      print_row(is_managed ? "managed" : "device", multiple, clips,
                frames.play(is_managed ? whole : pinned_input_, clips, sizes_.windows_per_check));
    }
  }

  static void print_heading(const char* first, const char* second) {
    std::printf("| %s | %s | G events/s | GB/s | Of the copy rate |\n|---|--:|--:|--:|--:|\n",
                first, second);
  }

  void print_row(std::string_view first, double second, std::uint64_t clips, double seconds) const {
    const double rate = giga(clips * clip_.size()) / seconds;
    std::printf("| %s | %.10g | %.2f | %.1f | %.0f%% |\n", std::string(first).c_str(), second,
                giga(clips * events_.size()) / seconds, rate, 100 * rate / copy_rate_);
    std::fflush(stdout);
  }

  sizes sizes_;
  context gpu_ = context::open("cuda");
  events::table events_;
  std::string clip_;
  std::uint64_t input_clips_ = 0;  ///< How often an input buffer repeats the clip.
  storage pinned_input_;
  double copy_rate_ = 0;  ///< In GB/s.
};

}  // namespace
}  // namespace densefold::bench

int main(int argc, char** argv) try {
  using namespace densefold::bench;

  bool includes_managed = false;
  sizes chosen;
  for (int i = 1; i < argc; ++i) {
    const std::string_view flag = argv[i];
    if (flag == "--risk-managed") {
      includes_managed = true;
    } else if (flag == "--toy") {
      chosen = toy_sizes;
    } else {
      std::fputs(usage, flag == "--help" ? stdout : stderr);
      return flag == "--help" ? 0 : 2;
    }
  }
  if (includes_managed) {
    std::fputs("warning: this oversubscribes the GPU, which can stall or hang all that shares it\n",
               stderr);
  }
  memory_sweep sweep(chosen);
  sweep.print_bus_use();
  sweep.print_sweep(includes_managed);
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "densefold_memory_sweep: %s\n", failure.what());
  return 1;
}
