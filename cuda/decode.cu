// Decodes EVT2 and EVT3 words with a parallel scan. An `evt_summary` describes what a range of
// words does to the decoder's state. Scanning the summaries gives each thread the state at the
// start of its segment, from which it decodes word by word, as the reference does.

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "cuda/decode.hpp"
#include "cuda/runtime/kernel.cuh"
#include "dispatch/operations/evt_summary.hpp"

namespace densefold::detail::cuda {
namespace {

static_assert(portable::max(sizeof(evt_summary<evt2>), sizeof(evt_summary<evt3>)) <=
              max_summary_bytes);

/// Associative, but not commutative.
struct join_summaries {
  template <class Summary>
  __device__ Summary operator()(const Summary& first, const Summary& second) const {
    return first.then(second);
  }
};

template <class T>
using block_scan = cub::BlockScan<T, block_threads, cub::BLOCK_SCAN_WARP_SCANS>;

template <class Format>
__device__ typename Format::word word_at(const word_chunk& words, std::uint64_t index) {
  using word = typename Format::word;
  const std::byte* address = words.first + index * sizeof(word);
  if (reinterpret_cast<std::uintptr_t>(words.first) % sizeof(word) != 0) {
    return load_unaligned<word>(address);
  }
  return __ldg(reinterpret_cast<const word*>(address));
}

/// The number of events that `count` words give, starting from the state `now`. The summary usually
/// has the answer. Near the start of a stream some events may be unplaced, and the words must be
/// decoded to count them.
template <class Format, class WordAt>
__device__ __forceinline__ unsigned count_events(const evt_summary<Format>& summary, evt_state now,
                                                 unsigned count, const WordAt& word) {
  if (summary.places_all(now)) return summary.events;
  unsigned events = 0;
  for (unsigned i = 0; i < count; ++i) Format::decode(now, word(i), [&](auto...) { ++events; });
  return events;
}

__device__ unsigned words_in_tile(const word_chunk& words, std::uint64_t tile) {
  return portable::min(words.count - tile * tile_words, std::uint64_t{tile_words});
}

/// A block's tile of words, in shared memory. It is loaded striped. Each thread then reads its own
/// segment of consecutive words.
template <class Format>
class word_tile {
 public:
  /// Called by the whole block. Returns the length of the thread's segment.
  __device__ __forceinline__ unsigned load(const word_chunk& words) {
    const unsigned size = words_in_tile(words, blockIdx.x);
#pragma unroll
    for (unsigned i = 0; i < raw_words_per_thread; ++i) {
      const unsigned place = i * block_threads + threadIdx.x;
      slots_[place + place / raw_words_per_thread] =
          word_at<Format>(words, blockIdx.x * tile_words + portable::min(place, size - 1));
    }
    __syncthreads();
    const unsigned first = threadIdx.x * raw_words_per_thread;
    return first < size ? portable::min(size - first, unsigned{raw_words_per_thread}) : 0;
  }

  /// Word i of the thread's segment. The gap after each segment avoids bank conflicts.
  __device__ typename Format::word operator()(unsigned i) const {
    return slots_[threadIdx.x * (raw_words_per_thread + 1) + i];
  }

  __device__ __forceinline__ evt_summary<Format> summarise(unsigned length) const {
    evt_summary<Format> segment;
    for (unsigned i = 0; i < length; ++i) {
      segment = segment.then(evt_summary<Format>::of((*this)(i)));
    }
    return segment;
  }

 private:
  std::uint32_t slots_[tile_words + block_threads];
};

template <class Format>
__device__ evt_summary<Format>* summaries_of(const word_chunk& words) {
  return reinterpret_cast<evt_summary<Format>*>(words.summaries);
}

template <class Format>
__global__ void __launch_bounds__(block_threads)
    summarise_words_kernel(const __grid_constant__ word_chunk words) {
  // CUB's block reduction keeps the order of its operands. Its device-wide reduction does not.
  using block_reduce = cub::BlockReduce<evt_summary<Format>, block_threads>;
  __shared__ typename block_reduce::TempStorage storage;
  __shared__ word_tile<Format> tile;

  const evt_summary<Format> segment = tile.summarise(tile.load(words));
  const evt_summary<Format> whole = block_reduce(storage).Reduce(segment, join_summaries{});
  if (threadIdx.x == 0) summaries_of<Format>(words)[blockIdx.x] = whole;
}

/// Scans the tiles' summaries into their `word_tile_start`s. There are few enough for one block.
template <class Format>
__global__ void __launch_bounds__(block_threads)
    scan_word_tiles_kernel(const __grid_constant__ word_chunk words, decoder_state* state) {
  using summary = evt_summary<Format>;
  __shared__ typename block_scan<summary>::TempStorage summary_storage;
  __shared__ block_scan<unsigned>::TempStorage count_storage;

  const summary* const summaries = summaries_of<Format>(words);
  const std::uint64_t tiles = words.tiles();
  const std::uint64_t per_thread = divide_up(tiles, block_threads);
  const std::uint64_t begin = portable::min(threadIdx.x * per_thread, tiles);
  const std::uint64_t end = portable::min(begin + per_thread, tiles);

  summary segment;
  for (std::uint64_t i = begin; i < end; ++i) segment = segment.then(summaries[i]);
  summary before;
  block_scan<summary>(summary_storage).ExclusiveScan(segment, before, summary{}, join_summaries{});

  evt_state now = before.after(state->words);
  unsigned events = 0;
  for (std::uint64_t i = begin; i < end; ++i) {
    words.tile_starts[i] = {now, events};
    events += count_events(summaries[i], now, words_in_tile(words, i), [&](unsigned place) {
      return word_at<Format>(words, i * tile_words + place);
    });
    now = summaries[i].after(now);
  }
  unsigned events_before = 0;
  block_scan<unsigned>(count_storage).ExclusiveScan(events, events_before, 0U, sum{});
  for (std::uint64_t i = begin; i < end; ++i) words.tile_starts[i].first_event += events_before;

  __syncthreads();
  if (threadIdx.x != block_threads - 1) return;
  state->words = now;
  state->events_in_words = events_before + events;
  words.tile_starts[tiles].first_event = events_before + events;
}

__device__ __forceinline__ void add_tally(const events::raw_tally& found,
                                          events::raw_tally& total) {
  const auto add = [](std::uint64_t count, std::uint64_t& so_far) {
    if (count != 0) atomicAdd(as_atomic(&so_far), count);
  };
  add(found.triggers, total.triggers);
  add(found.unplaced_events, total.unplaced_events);
  add(found.clock_setbacks, total.clock_setbacks);
  add(found.runaway_events, total.runaway_events);
}

/// Without the bound of 3, ptxas aims for four blocks an SM on some architectures, and spills.
template <class Format>
__global__ void __launch_bounds__(block_threads, 3)
    decode_words_kernel(const __grid_constant__ word_chunk words, decoded_range wanted,
                        decoder_state* state) {
  using summary = evt_summary<Format>;
  __shared__ typename block_scan<summary>::TempStorage summary_storage;
  __shared__ block_scan<unsigned>::TempStorage count_storage;
  __shared__ word_tile<Format> tile;

  const word_tile_start* const start = words.tile_starts + blockIdx.x;
  const bool tallies = wanted.first == 0;
  if (!tallies && (start[1].first_event <= wanted.first ||
                   start[0].first_event >= wanted.first + wanted.count)) {
    return;
  }
  const unsigned length = tile.load(words);
  const summary segment = tile.summarise(length);
  summary before;
  block_scan<summary>(summary_storage).ExclusiveScan(segment, before, summary{}, join_summaries{});
  evt_state now = before.after(start->words);
  now.tally = {};

  unsigned first_event = 0;
  block_scan<unsigned>(count_storage)
      .ExclusiveScan(count_events(segment, now, length, tile), first_event, start->first_event,
                     sum{});
  // For events before the wanted range this wraps around, and so fails the test below.
  std::uint64_t place = first_event - wanted.first;
  for (unsigned i = 0; i < length; ++i) {
    Format::decode(now, tile(i), [&](std::int64_t t, unsigned x, unsigned y, unsigned p) {
      if (place < wanted.count) {
        wanted.events[place] = {t, static_cast<std::uint16_t>(x), static_cast<std::uint16_t>(y), p};
      }
      ++place;
    });
  }
  if (tallies) add_tally(now.tally, state->words.tally);
}

template <class Action>
void visit_format(encoding format, const Action& action) {
  return format == encoding::evt2 ? action(evt2{}) : action(evt3{});
}

}  // namespace

void find_word_tile_starts(gpu& device, const word_chunk& words, decoder_state* state) {
  visit_format(words.format, [&]<class Format>(Format) {
    launch(device, summarise_words_kernel<Format>, words.tiles(), words);
    launch(device, scan_word_tiles_kernel<Format>, 1, words, state);
  });
}

void decode_words(gpu& device, const word_chunk& words, const decoded_range& wanted,
                  decoder_state* state) {
  visit_format(words.format, [&]<class Format>(Format) {
    launch(device, decode_words_kernel<Format>, words.tiles(), words, wanted, state);
  });
}

}  // namespace densefold::detail::cuda
