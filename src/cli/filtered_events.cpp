#include "cli/filtered_events.hpp"

#include "base/wording.hpp"
#include "cli/recording_input.hpp"
#include "dispatch/operations/accumulate.hpp"

namespace densefold::cli {

filtered_events::filtered_events(context& ctx, const filter_flags& flags,
                                 const events::filter_options& shared, io::reader& file,
                                 block_source source)
    : ctx_(ctx), flags_(flags), file_(file), source_(std::move(source)) {
  events::filter_options last = shared;
  last.rules = flags.rules;
  // Only tonic has filters of its own. The others' rule for a step back holds all the same.
  last.rules.max_backstep_us = detail::settled(flags.rules, shared.convention).max_backstep_us;
  if (last.convention != events::convention::tonic) last.convention = events::convention::densefold;
  last.denoise_us = flags.denoise_us;
  if (flags.denoise_us && flags.refractory_us) {
    events::filter_options first = last;
    first.transform = {};
    filters_.emplace_back(first);
    last.denoise_us.reset();
  }
  last.refractory_us = flags.refractory_us;
  if (last.denoise_us || last.refractory_us || last.transform.input_size().width != 0) {
    filters_.emplace_back(last);
  }
}

void filtered_events::each_block(bool is_first_of_two, const block_user& use) {
  if (flags_.holds_all()) {
    if (!all_) all_ = read_all();
    return use(*all_);
  }
  if (is_first_of_two) file_.make_rewindable();
  for (events::chunk_filter& filter : filters_) filter.reset();
  source_(is_first_of_two, [&](const events::view& block) { use(through_filters(block)); });
  if (is_first_of_two) file_.rewind();
}

void filtered_events::add_tally_to(event_tally& total) const {
  for (const events::chunk_filter& filter : filters_) {
    const event_tally own = filter.tally();
    total.outside_sensor += own.outside_sensor;
    total.time_held += own.time_held;
    total.time_dropped += own.time_dropped;
    total.clock_restarts += own.clock_restarts;
  }
}

events::view filtered_events::through_filters(events::view block) {
  for (events::chunk_filter& filter : filters_) block = filter.push(ctx_, block);
  return block;
}

events::view filtered_events::read_all() {
  recording_figures found;
  source_(false, [&](const events::view& block) {
    const detail::table_columns columns(block);
    found.add(columns);
    read_.t.insert(read_.t.end(), columns.t.begin(), columns.t.end());
    read_.x.insert(read_.x.end(), columns.x.begin(), columns.x.end());
    read_.y.insert(read_.y.end(), columns.y.begin(), columns.y.end());
    read_.p.insert(read_.p.end(), columns.p.begin(), columns.p.end());
  });
  if (flags_.sorts && found.inversions > 0) {
    events::sort_by_time(read_);
    warn("sorted the events, whose time stepped back " + detail::counted(found.inversions, "time"));
  }
  const events::view kept = through_filters(read_);
  if (!flags_.reverses) return kept;
  reversed_ = events::filter(ctx_, kept, {.reverse_time = true}).events;
  read_ = {};
  return reversed_;
}

}  // namespace densefold::cli
