#include "densefold/io/time_index.hpp"

#include <algorithm>
#include <new>
#include <span>
#include <tuple>
#include <utility>

#include "io/read/reader.hpp"

namespace densefold::io {

using namespace densefold::detail;

namespace {

/// What lies between two bookmarks.
struct stretch {
  bookmark start{};
  std::optional<std::uint64_t> end_position{};  ///< The last has none.
  time_bounds times{};
  // Unlike `times`, these rise through any file, so they can be bisected.
  std::int64_t latest_so_far_us = 0;
  std::int64_t earliest_to_come_us = 0;
};

/// Stops with the first stretch that reaches `until_us`.
std::vector<stretch> skim_all(event_source& source, const std::function<void()>& on_block,
                              std::optional<std::int64_t> until_us = {}) {
  std::vector<stretch> all(1);
  while (const std::optional<time_bounds> times = source.skim()) {
    all.back().times.include(*times);
    if (until_us && times->latest_us >= *until_us) break;
    std::optional<bookmark> place = source.mark();
    if (place && place->position > all.back().start.position) {
      all.back().end_position = place->position;
      all.push_back({.start = *std::move(place)});
    }
    if (on_block) on_block();
  }
  time_bounds seen;
  for (std::size_t i = 0; i < all.size(); ++i) {
    stretch& mirrored = all[all.size() - 1 - i];
    seen.include({mirrored.times.earliest_us, all[i].times.latest_us});
    all[i].latest_so_far_us = seen.latest_us;
    mirrored.earliest_to_come_us = seen.earliest_us;
  }
  all.shrink_to_fit();
  return all;
}

std::vector<const stretch*> overlapping(std::span<const stretch> all, const time_bounds& wanted) {
  std::vector<const stretch*> found;
  auto next = std::ranges::lower_bound(all, wanted.earliest_us, {}, &stretch::latest_so_far_us);
  for (; next != all.end() && next->earliest_to_come_us <= wanted.latest_us; ++next) {
    if (next->times.overlaps(wanted)) found.push_back(&*next);
  }
  return found;
}

/// A block may run on into later stretches, so `source` never has to go back. Returns the time of
/// the last event that it read.
std::int64_t read_stretches(event_source& source, const std::vector<const stretch*>& parts,
                            recording_builder& kept) {
  std::uint64_t length = 0;
  for (const stretch* part : parts) {
    if (part->end_position) length += *part->end_position - part->start.position;
  }
  std::uint64_t length_read = 0;
  std::uint64_t position = 0;
  std::int64_t last_us = INT64_MIN;
  for (const stretch* part : parts) {
    if (position < part->start.position) {
      source.resume(part->start);
      position = part->start.position;
    }
    while (position < part->end_position.value_or(UINT64_MAX)) {
      const events::view block = source.next_events(&kept.triggers(), 0);
      if (block.size == 0) return last_us;
      if (const std::optional<bookmark> place = source.mark()) {
        length_read += place->position - position;
        position = place->position;
      }
      kept.take(block, length_read, length);
      last_us = table_columns(block).t.back();
    }
  }
  return last_us;
}

/// The first stretch that reaches a time, or else the last. The file's own index may be wrong, so
/// with `is_checked` this goes back until the stretch does begin with an earlier event.
const stretch* first_reaching(std::int64_t time_us, std::span<const stretch> all,
                              event_source& source, bool is_checked) {
  const stretch* first = std::to_address(
      std::ranges::lower_bound(all.first(all.size() - 1), time_us, {}, &stretch::latest_so_far_us));
  const std::int64_t safe_us = std::max(time_us, -time_scale::limit_us) - source.index_margin_us();
  while (is_checked && first != all.data() && source.time_at(first->start) >= safe_us) --first;
  return first;
}

/// Reads a slice by the file's own index. That may be wrong, so this starts at an event before the
/// wanted times, and goes on until it has seen one after them.
void read_around(event_source& source, std::span<const stretch> all, recording_builder& kept) {
  const time_bounds& wanted = kept.times();
  std::vector<const stretch*> parts{first_reaching(wanted.earliest_us, all, source, true)};
  while (parts.back() != &all.back() && parts.back()[1].earliest_to_come_us <= wanted.latest_us) {
    parts.push_back(parts.back() + 1);
  }
  const std::int64_t safe_us =
      std::min(wanted.latest_us, 2 * time_scale::limit_us) + source.index_margin_us();
  for (std::int64_t last_us = read_stretches(source, parts, kept); last_us <= safe_us;) {
    const events::view block = source.next_events(&kept.triggers(), 0);
    if (block.size == 0) return;
    kept.take(block, 0, 0);
    last_us = table_columns(block).t.back();
  }
}

/// The events of a file that can only be read whole, in pieces with their times.
class held_events {
 public:
  using piece = std::pair<time_bounds, events::table>;

  /// Nothing for more events than are worth the memory.
  static std::optional<held_events> from(event_source& source,
                                         const std::function<void()>& on_block) {
    constexpr std::size_t most_events = std::size_t{1} << 25, piece_events = std::size_t{1} << 14;
    held_events held;
    for (events::view block; (block = source.next_events(&held.triggers_, 0)).size > 0;) {
      held.count_ += block.size;
      if (held.count_ > most_events) return std::nullopt;
      const auto [t, x, y, p] = table_columns(block);
      for (std::size_t first = 0; first < block.size; first += piece_events) {
        const std::size_t end = std::min(block.size, first + piece_events);
        const auto copy = [&](auto all) {
          return std::vector(all.begin() + first, all.begin() + end);
        };
        const auto [earliest, latest] = std::ranges::minmax(t.subspan(first, end - first));
        held.pieces_.push_back({{earliest, latest}, {copy(t), copy(x), copy(y), copy(p)}});
      }
      if (on_block) on_block();
    }
    return held;
  }

  recording slice(const read_options& options, const recording& facts) const {
    recording_builder kept(options);
    kept.triggers() = triggers_;
    for (const auto& [times, events] : pieces_) {
      if (times.overlaps(kept.times())) kept.take(events, 0, 0);
    }
    recording found = std::move(kept).finish(facts);
    found.num_triggers = found.triggers.size();
    return found;
  }

  std::uint64_t size_bytes() const { return 13 * count_; }
  std::span<const piece> pieces() const { return pieces_; }

 private:
  std::vector<piece> pieces_;
  std::vector<events::trigger> triggers_;
  std::size_t count_ = 0;
};

/// Gives held pieces in place of a file's own source, of which it keeps the facts.
class held_source final : public event_source {
 public:
  held_source(std::span<const held_events::piece> pieces, const recording& facts,
              std::shared_ptr<const void> owner)
      : pieces_(pieces), facts_(facts), owner_(std::move(owner)) {}

  std::string_view format() const override { return facts_.format; }
  std::optional<events::sensor_size> sensor() const override { return facts_.sensor; }
  events::raw_tally tally() const override { return {}; }
  std::vector<message> warnings(const events::raw_tally&) const override {
    return {facts_.warnings.begin(), facts_.warnings.end()};
  }

  events::view next_events(std::vector<events::trigger>*, std::size_t) override {
    return next_ < pieces_.size() ? events::view(pieces_[next_++].second) : events::view{};
  }

 private:
  std::span<const held_events::piece> pieces_;
  const recording& facts_;
  std::shared_ptr<const void> owner_;  ///< Of those two.
  std::size_t next_ = 0;
};

auto meaning_of(const open_options& options) {
  return std::tie(options.columns, options.time_unit, options.sensor, options.stream,
                  options.shift_time, options.input_format, options.one_based);
}

/// Adds the warnings of a slice that are of a kind which the skim did not see. A warning's kind is
/// its text before the first digit.
std::vector<std::string> with_new_kinds(std::vector<std::string> known,
                                        const std::vector<std::string>& more) {
  const auto kind_of = [](std::string_view text) {
    return text.substr(0, text.find_first_of("0123456789"));
  };
  for (const std::string& warning : more) {
    if (std::ranges::count(known, kind_of(warning), kind_of) == 0) known.push_back(warning);
  }
  return known;
}

}  // namespace

struct time_index::state {
  static void require_fit(std::string_view call, const time_index& index, const reader& file) {
    if (index.fits(file)) return;
    fail<argument_error>(call, ": the index is not of ", file.state_->file.name(),
                         " as it is now, or was made with other options; make another");
  }

  static event_source& begin_pass(reader& file) {
    using block_kind = reader::state::block_kind;
    if (!file.can_rewind() || file.state_->pass != block_kind::none) file.rewind();
    if (file.state_->file.stamp().overwrites(file.state_->stamp)) {
      fail<io_error>(file.state_->file.name(), " has changed since it was opened; open it again");
    }
    return file.state_->source_for(block_kind::events);
  }

  file_stamp stamp;
  open_options options;
  std::optional<held_events> held{};
  std::vector<stretch> stretches{};  ///< If the events are not held.
  bool is_from_own_index = false;
  recording facts{};
};

time_index::time_index(reader& file, const std::function<void()>& on_block) {
  event_source* source = &state::begin_pass(file);
  state made{file.state_->stamp, file.state_->options};
  if (source->is_one_piece()) {
    made.held = held_events::from(*source, on_block);
    if (!made.held) source = &state::begin_pass(file);
  }
  if (!made.held) made.stretches = skim_all(*source, on_block);
  made.is_from_own_index = source->has_believed_an_index();
  made.facts = facts_of(file);
  state_ = std::make_shared<const state>(std::move(made));
}

bool time_index::fits(const reader& file) const {
  return file.state_->stamp == state_->stamp &&
         meaning_of(file.state_->options) == meaning_of(state_->options);
}

recording time_index::slice(reader& file, const read_options& options) const try {
  state::require_fit("slice", *this, file);
  if (const auto& held = state_->held) return held->slice(options, state_->facts);
  event_source& source = state::begin_pass(file);
  recording_builder kept(options);
  if (state_->is_from_own_index) {
    read_around(source, state_->stretches, kept);
  } else {
    read_stretches(source, overlapping(state_->stretches, kept.times()), kept);
  }
  recording found = std::move(kept).finish(facts_of(file));
  found.num_triggers = found.triggers.size();
  found.warnings = with_new_kinds(state_->facts.warnings, found.warnings);
  return found;
} catch (const std::bad_alloc&) {
  fail_out_of_memory();
}

std::optional<recording> time_index::held_slice(const std::filesystem::path& path,
                                                const read_options& options) const try {
  const auto& held = state_->held;
  if (!held || input_file(path).stamp() != state_->stamp) return std::nullopt;
  return held->slice(options, state_->facts);
} catch (const std::bad_alloc&) {
  fail_out_of_memory();
}

bool time_index::seek(reader& file, std::int64_t time_us, const time_index* index,
                      const std::function<void()>& on_block) {
  if (index != nullptr) state::require_fit("seek", *index, file);
  event_source* source = &state::begin_pass(file);
  state skimmed;
  if (index == nullptr && !source->is_one_piece()) {
    skimmed.stretches = skim_all(*source, on_block, time_us);
    skimmed.is_from_own_index = source->has_believed_an_index();
    source = &state::begin_pass(file);
  }
  const state& known = index != nullptr ? *index->state_ : skimmed;
  // If `time_us` is after all events, stay at the start: the caller's error gives the first time.
  if (index != nullptr && known.held) {
    const std::span pieces = known.held->pieces();
    const auto first = std::ranges::find_if(
        pieces, [&](const auto& piece) { return piece.first.latest_us >= time_us; });
    const std::span rest(first == pieces.end() ? pieces.begin() : first, pieces.end());
    file.state_->source = std::make_unique<held_source>(rest, known.facts, index->state_);
    return rest.size() < pieces.size();
  }
  if (!known.stretches.empty() && known.stretches.back().latest_so_far_us >= time_us) {
    const stretch* first =
        first_reaching(time_us, known.stretches, *source, known.is_from_own_index);
    if (first != known.stretches.data()) {
      source->resume(first->start);
      return true;
    }
  }
  file.rewind();
  return false;
}

std::int64_t time_index::passed_by(std::int64_t time_us) const {
  // The file's own index may be wrong, and held events cost little to go through.
  if (state_->held || state_->is_from_own_index) return INT64_MAX;
  const std::vector<stretch>& all = state_->stretches;
  const auto later = std::ranges::lower_bound(all, time_us, {}, &stretch::earliest_to_come_us);
  if (later == all.end()) return INT64_MAX;
  return later == all.begin() ? time_us : later[-1].latest_so_far_us + 1;
}

bool time_index::returns_before(std::int64_t time_us) const {
  // Skimmed bounds are loose by up to a step of the camera's clock, and real times jitter.
  constexpr std::int64_t slack_us = 10'000;
  bool has_left = false;
  const auto returns = [&](const time_bounds& times) {
    if (has_left && times.earliest_us < time_us) return true;
    has_left |= times.latest_us >= time_us + slack_us;
    return false;
  };
  if (const auto& held = state_->held) {
    return std::ranges::any_of(held->pieces(), returns, &held_events::piece::first);
  }
  return std::ranges::any_of(state_->stretches, returns, &stretch::times);
}

std::uint64_t time_index::size_bytes() const {
  constexpr std::size_t usual_state_bytes = 64;
  const auto& held = state_->held;
  return sizeof(state) + state_->stretches.size() * (sizeof(stretch) + usual_state_bytes) +
         (held ? held->size_bytes() : 0);
}

}  // namespace densefold::io
