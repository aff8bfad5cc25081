#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "cpu/accumulate/cells.hpp"
#include "cpu/accumulate/feed.hpp"
#include "cpu/accumulate/perturb_kernels.hpp"
#include "cpu/accumulate/queue.hpp"
#include "cpu/accumulate/shortcuts.hpp"
#include "cpu/engines.hpp"
#include "cpu/hats/engine.hpp"
#include "dispatch/job/host_kernels.hpp"

namespace densefold::detail::cpu {

/// The CPU's part of a job. Its sweep only lists what is to be done. Each band then goes through
/// the list at its own pace, while the free threads stage the next chunks.
class job_kernels final : public host_kernels {
 public:
  explicit job_kernels(backend_settings settings);

  void begin(const job_operation& job, const job_data& data) override;
  void attach(const input& in) override;
  void attach_whole(const event_reader& events) override;

  intake& seen() override { return seen_; }
  evt_state words() const override { return feed_.words(); }
  bool take_chunk() override;
  std::uint64_t count_before(std::int64_t time_us) override { return queue_.count_before(time_us); }
  std::uint64_t first_rank() const override { return queue_.first_rank(); }
  void complete(std::uint64_t count) override;

  void open(const slice& next) override;
  void close(interval keys) override;
  void sweep_to(std::int64_t edge) override { take_before(edge); }

  std::optional<sample_report> try_shortcut(const job_operation& job, const job_data& data,
                                            const slice_grid& grid,
                                            const event_reader& events) override;

  void perturb(const perturber& changes, const event_reader& events, bool wants_time_steps,
               perturbed_block& block) override {
    perturb_block(changes, events, wants_time_steps, block);
  }
  void rectify(const rectifier& rule, const double* plain, std::uint64_t bins, dtype type,
               void* output) override {
    splat_.rectify(rule, plain, bins, type, output);
  }
  void splat(const splatter& events, dtype type, void* output) override {
    splat_.run(events, type, output);
  }
  void hats(const hats_rule& rule, const pixel_mover& mover, const event_reader& events, dtype type,
            void* output) override {
    hats_.run(rule, mover, events, type, output);
  }
  raw_decoder& decoder() override { return spare_decoder_; }

 private:
  struct task {
    enum class verb : std::uint8_t { open, add, close } verb = verb::add;
    std::uint64_t first_slice = 0;
    std::uint64_t end_slice = 0;
    staged_chunk events{};
  };

  void take_before(std::int64_t edge);
  void add_task(const task& next);
  unsigned bands_for_tasks(bool is_staging) const;
  void do_tasks_in(unsigned band_index, unsigned num_bands);
  void do_tasks();
  void forget_tasks();
  void touch_output(const buffer& output, unsigned num_threads);

  resources shared_;
  intake seen_;
  chunk_pool pool_;
  event_feed feed_;
  chunk_queue queue_;
  cell_stores stores_;
  host_scratch slice_scratch_;

  accumulation job_;
  slice_axis axis_ = slice_axis::time;
  slice* slices_ = nullptr;
  placement* placements_ = nullptr;
  const cell_store* store_ = nullptr;
  unsigned threads_ = 1;  ///< How many the attached input is worth.
  std::uint64_t num_opened_ = 0;
  std::uint64_t num_closed_ = 0;

  std::vector<task> tasks_;
  std::uint64_t task_events_ = 0;
  std::uint64_t task_bytes_ = 0;  ///< Of output that the tasks clear or finish.
  cell_format format_;            ///< Before the tasks.
  cell_format next_format_;       ///< After them.

  shortcuts shortcuts_;
  splat_engine splat_;
  hats_engine hats_;
  word_decoder spare_decoder_;
};

}  // namespace densefold::detail::cpu
