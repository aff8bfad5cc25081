#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dispatch/job/event_store.hpp"
#include "dispatch/job/host_kernels.hpp"
#include "reference/engines.hpp"

namespace densefold::detail::reference {

/// Decodes word by word, as the formats are defined.
class plain_decoder final : public raw_decoder {
 public:
  void begin() override;
  void attach(const input& in) override;
  event_reader next() override;
  const evt_state& state() const override { return state_; }

 private:
  template <class Format>
  void decode_some();

  std::vector<plain_event> decoded_;
  evt_state state_;
  encoding encoding_ = encoding::evt3;
  std::span<const std::byte> words_;
};

/// Sorts the events, and adds one at a time into an int64 for every cell of every open slice.
class job_kernels final : public host_kernels {
 public:
  explicit job_kernels(backend_settings& settings)
      : costs_(settings.costs), splat_(settings), hats_(settings) {}

  void begin(const job_operation& job, const job_data& data) override;
  void attach(const input& in) override;
  void attach_whole(const event_reader& events) override { lent_ = events; }

  intake& seen() override { return queue_.seen(); }
  evt_state words() const override { return decoder_.state(); }
  bool take_chunk() override;
  std::uint64_t count_before(std::int64_t time_us) override { return queue_.count_before(time_us); }
  std::uint64_t first_rank() const override { return queue_.first_rank(); }
  void complete(std::uint64_t) override {}

  void open(const slice& next) override;
  void close(interval keys) override;
  void sweep_to(std::int64_t edge) override { take_before(edge); }

  void perturb(const perturber& changes, const event_reader& events, bool,
               perturbed_block& block) override;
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
  void take_before(std::int64_t edge);
  void add(std::uint32_t pixel, std::int64_t time_us, bool on, std::uint64_t k);
  void write(std::uint64_t k);

  /// There is one extra plane, for what the last slice passes on to the next.
  std::span<std::int64_t> plane(std::uint64_t k) const {
    return cells_.subspan(k % (slices_.size() + 1) * op_.values(), op_.values());
  }

  call_costs& costs_;
  splat_engine splat_;
  hats_engine hats_;
  plain_decoder decoder_;
  plain_decoder spare_decoder_;
  event_reader lent_;
  event_store queue_;

  accumulate_rule op_;
  slice_axis axis_ = slice_axis::time;
  job_data data_;
  host_scratch slice_scratch_;
  host_scratch cell_scratch_;
  std::span<slice> slices_;
  std::span<std::int64_t> cells_;
  std::uint64_t num_opened_ = 0;
  std::uint64_t num_closed_ = 0;
  std::int64_t last_taken_us_ = no_time;
};

}  // namespace densefold::detail::reference
