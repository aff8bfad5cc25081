#pragma once

#include "dispatch/operations/evt_words.hpp"
#include "io/read/block_source.hpp"
#include "io/read/prophesee/header.hpp"

namespace densefold::detail {

/// The base of EVT2.1 and EVT4, the RAW encodings that the core library does not decode.
class word_source : public block_source {
 public:
  events::raw_tally tally() const override { return state_.tally; }

  std::optional<bookmark> mark() const override { return mark_with(state_); }
  void resume(const bookmark& place) override { resume_with(place, state_); }

 protected:
  /// In both encodings one mask stands for this many columns.
  static constexpr std::size_t mask_bits = 32;

  word_source(input_file& file, const prophesee_header& header, std::string_view format)
      : block_source(file, format) {
    sensor_ = raw_sensor(header, warnings_);
    if (header.is_cut()) warn(cut_in_header);
  }

  evt_state state_;
  bool has_words_ = false;

 private:
  void add_running_warnings(std::vector<message>& warnings) const override {
    if (has_words_ && !state_.has_high) warnings.emplace_back(never_gives_a_time);
  }
};

}  // namespace densefold::detail
