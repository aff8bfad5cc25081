#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "cli/filter_flags.hpp"
#include "densefold/events/table.hpp"

namespace densefold::cli {

/// A recording's events after the filters, for one pass or several.
class filtered_events {
 public:
  using block_user = std::function<void(const events::view&)>;
  /// Reads the events from where the file stands to its end.
  using block_source = std::function<void(bool is_first_of_two, const block_user&)>;

  /// Of `shared` it takes the sensor, the convention and the transform. The rest is borrowed.
  filtered_events(context& ctx, const filter_flags& flags, const events::filter_options& shared,
                  io::reader& file, block_source source);

  void each_block(bool is_first_of_two, const block_user& use);

  /// Adds what the filters dropped or repaired in a pass.
  void add_tally_to(event_tally& total) const;

 private:
  events::view through_filters(events::view block);
  events::view read_all();

  context& ctx_;
  const filter_flags& flags_;
  io::reader& file_;
  block_source source_;
  std::vector<events::chunk_filter> filters_;

  // Only to sort or to reverse are all the events held.
  events::table read_;
  events::stored reversed_;
  std::optional<events::view> all_;
};

}  // namespace densefold::cli
