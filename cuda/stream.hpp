#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "cuda/accumulate/feed.hpp"
#include "cuda/accumulate/queue.hpp"
#include "cuda/accumulate/segments.hpp"
#include "cuda/runtime/downloader.hpp"
#include "dispatch/job/stream.hpp"

namespace densefold::detail::cuda {

/// A stream on the device. Each chunk is decoded, checked and appended to a queue, for which the
/// host waits while the next chunks are uploaded. Outputs are then made from the queue in *rounds*,
/// by the kernels of a whole job. The host waits only for the round that has the output that it
/// wants.
class stream_engine : private event_queue, private slice_sweeper, private segment_maker {
 public:
  explicit stream_engine(gpu& device)
      : device_(device), feed_(device), queue_(device), downloader_(device) {}

  void begin(const job_operation& job, buffers arguments);
  void push(const input& in);
  void pull(const pull_request& request, stream_progress& progress);

 private:
  /// What the kernels of all rounds tell the host, besides the placements.
  struct status {
    sample_findings findings;
    event_fault fault;
  };
  /// The end of the work on some outputs.
  struct round {
    marker done;
    std::uint64_t end_output = 0;
    std::uint64_t num_downloads = 0;
  };
  static constexpr std::uint64_t max_rounds = 8;

  intake& seen() override { return queue_.seen(); }
  evt_state words() const override { return feed_.words(); }
  bool take_chunk() override;
  std::uint64_t count_before(std::int64_t time_us) override { return queue_.count_before(time_us); }
  std::uint64_t first_rank() const override { return queue_.first_rank(); }
  void complete(std::uint64_t count) override;

  void open(const slice& next) override;
  void close(interval) override { ++num_closed_; }
  void sweep_to(std::int64_t edge) override;

  void make(std::uint64_t first, std::uint64_t end) override;
  void discard_before(std::uint64_t rank) override { queue_.discard_before(rank); }

  void upload_constants(buffers all);
  void set_outputs(const buffer& output, bool is_whole_tensor);
  void arrange_for_sweeps();
  void arrange_planes(arrangement& memory, std::uint64_t num_open);
  void arrange_for_segments();
  void arrange_common(arrangement& memory, std::uint64_t outputs_at_once);
  std::uint64_t plane_bytes() const;
  void point_at_queue();
  void index_queue();
  void plan_sweep(segment_pass pass);
  void add_events(const segment_pass& pass);
  void finish_on_host();
  /// How many outputs from `first` on, up to `end`, one kernel can write.
  std::uint64_t batch_from(std::uint64_t first, std::uint64_t end) const;
  void open_output(std::uint64_t first, std::uint64_t count, segment_pass& pass);
  void end_round(std::uint64_t first, std::uint64_t end);

  status& host_status(std::uint64_t round) {
    return static_cast<status*>(pinned_.data())[round % max_rounds];
  }
  placement* host_placements() {
    return reinterpret_cast<placement*>(static_cast<status*>(pinned_.data()) + max_rounds);
  }

  gpu& device_;
  job_stream stream_;
  event_feed feed_;
  device_queue queue_;
  downloader downloader_;
  segment_pass pass_;

  /// The list of times, the map and the table. A stream that starts again finds them in place.
  std::vector<std::byte> constants_;
  storage resident_constants_;
  time_list host_times_;

  buffer output_;
  /// The slices of a tensor whose planes do not all fit the device. The host finishes it.
  storage unfinished_;
  bool is_whole_tensor_ = false;  ///< All outputs are made, and downloaded, at once.
  std::span<placement> placements_;
  status* status_ = nullptr;
  storage pinned_;  ///< The host's copy of each round's status, and of the placements.
  std::array<round, max_rounds> rounds_;
  std::uint64_t num_rounds_ = 0;
  std::uint64_t num_rounds_seen_ = 0;
  std::uint64_t end_output_seen_ = 0;
  std::uint64_t num_complete_ = 0;

  // For segments.
  segment_kernels kernels_;
  std::uint64_t segments_at_once_ = 1;

  // For HATS.
  storage index_memory_;
  group_index index_;
  bool is_indexed_ = false;
  std::uint64_t halo_events_ = 0;  ///< Those that a sweep has added, and still needs.

  // For sweeps.
  std::uint64_t spare_planes_ = 0;  ///< For the slice after those open, or for the one before.
  std::uint64_t num_opened_ = 0;
  std::uint64_t num_closed_ = 0;
  std::uint64_t num_swept_closed_ = 0;  ///< Those that have all their events.
  std::uint64_t num_finished_ = 0;
  std::uint64_t num_cleared_ = 0;      ///< Planes.
  std::int64_t swept_to_ = INT64_MIN;  ///< The queue's events before this key have been added.
};

}  // namespace densefold::detail::cuda
