// ROS bags, in any container. A bookmark's position is a number of chunks.

#include <algorithm>
#include <cstdlib>

#include "densefold/events/decoder.hpp"
#include "dispatch/operations/accumulate.hpp"
#include "dispatch/raw_packets.hpp"
#include "io/read/formats.hpp"
#include "io/read/ros/topic_reader.hpp"

namespace densefold::detail {
namespace {

/// Fills a block from as many messages as it takes, and returns its size. `take(message, filled)`
/// adds to it, and returns how much. The block ends at `full`. A slice can begin only between
/// chunks, so the block also ends with a chunk if it has reached `enough`, or began inside one.
template <class Take>
std::size_t fill_block(topic_reader& topic, std::size_t enough, std::size_t full,
                       const Take& take) {
  const bool began_inside = !topic.is_between_chunks();
  std::size_t filled = 0;
  while (filled < full) {
    if (topic.is_between_chunks()) {
      if (filled >= enough || (began_inside && filled > 0 && enough < full)) break;
      if (!topic.next_chunk()) break;
    }
    filled += topic.take_from_chunk([&](event_message& next) { return take(next, filled); });
  }
  topic.show_progress();
  return filled;
}

/// Messages whose events have their own times, so that reading can begin at any chunk.
class timed_bag_source final : public block_source {
 public:
  timed_bag_source(input_file& file, std::unique_ptr<topic_reader> topic)
      : block_source(file, topic->format()), topic_(std::move(topic)) {
    sensor_ = topic_->sensor();
  }

  bool is_one_piece() const override { return topic_->is_one_piece(); }

  std::optional<bookmark> mark() const override {
    if (!topic_->is_between_chunks()) return std::nullopt;
    const topic_place place = topic_->place();
    return bookmark{place.num_chunks, place};
  }

  void resume(const bookmark& place) override {
    topic_->seek(std::any_cast<topic_place>(place.state));
  }

  /// Uses the container's index, if that fits the events. The last stretch is decoded, since the
  /// index does not tell when the events end.
  std::optional<time_bounds> skim() override {
    if (!std::exchange(has_read_index_, true)) read_index();
    if (!topic_->is_between_chunks()) return block_source::skim();
    const auto next =
        std::ranges::upper_bound(index_, topic_->place().num_chunks, {},
                                 [](const timed_place& each) { return each.place.num_chunks; });
    if (next == index_.end()) return block_source::skim();
    topic_->seek(next->place);
    return time_bounds{next[-1].time_us, next->time_us};
  }

  bool has_believed_an_index() const override { return !index_.empty(); }
  /// The index has the recorder's times, which say nothing of how the events' own are ordered.
  std::int64_t index_margin_us() const override { return usual_backstep_us; }

  std::optional<std::int64_t> time_at(const bookmark& place) override {
    const topic_place here = topic_->place();
    const std::optional<std::int64_t> time_us =
        first_time_at(std::any_cast<topic_place>(place.state));
    topic_->seek(here);
    // If no event follows, all lie before this place.
    return time_us.value_or(time_scale::limit_us);
  }

 private:
  struct timed_place {
    topic_place place;
    std::int64_t time_us;  ///< Of its first event, roughly.
  };

  std::size_t decode(event_block out) override {
    constexpr std::size_t capacity = event_block::capacity;
    const std::size_t count =
        fill_block(*topic_, capacity / 2, capacity - event_message::least_room,
                   [&](event_message& next, std::size_t filled) {
                     return next.decode(out.from(filled), capacity - filled);
                   });
    for (const events::trigger& edge : std::exchange(topic_->triggers, {})) pass_trigger(edge);
    if (count == 0) finish();
    return count;
  }

  void add_running_warnings(std::vector<message>& warnings) const override {
    std::ranges::copy(topic_->warnings(), std::back_inserter(warnings));
  }

  std::optional<std::int64_t> first_time_at(const topic_place& place) {
    topic_->seek(place);
    const event_block out = probed_.reserve(event_message::least_room);
    const std::size_t count = fill_block(*topic_, 1, 1, [&](event_message& next, std::size_t) {
      return next.decode(out, event_message::least_room);
    });
    return count > 0 ? std::optional(out.t[0]) : std::nullopt;
  }

  /// The index has the times at which messages were logged. A few probes find how far the events'
  /// clock is from that one. Triggers are logged apart from their events, so they rule it out.
  void read_index() {
    constexpr std::size_t fewest_chunks = 32;
    if (topic_->has_trigger_topics()) return;
    const std::vector<logged_place> all = topic_->index();
    if (all.size() < fewest_chunks || !std::ranges::is_sorted(all, {}, &logged_place::logged_us)) {
      return;
    }
    // One entry for each block of the file is enough.
    const std::uint64_t num_blocks = file_.size_bytes().value_or(0) / input_file::block_bytes;
    const std::size_t step =
        all.size() / std::clamp<std::size_t>(num_blocks, fewest_chunks, all.size());
    for (std::size_t i = 0; i < all.size(); i += step) {
      index_.push_back({all[i].place, all[i].logged_us});
    }
    if (!move_index_to_events()) index_.clear();
    topic_->seek({});
  }

  /// Shifts the index's times from the recorder's clock to that of the events. Returns false unless
  /// both clocks keep pace from each probe to the next.
  bool move_index_to_events() {
    constexpr std::size_t num_spans = 8;
    constexpr std::int64_t max_drift_us = 250'000;
    std::optional<std::int64_t> last_offset_us;
    std::size_t first = 0;
    for (std::size_t span = 0; span <= num_spans; ++span) {
      // The last entry may be after the last event, and its time is not needed to be right.
      const std::size_t probe = span * (index_.size() - 2) / num_spans;
      const std::optional<std::int64_t> time_us = first_time_at(index_[probe].place);
      if (!time_us) return false;
      const std::int64_t offset_us = *time_us - index_[probe].time_us;
      if (last_offset_us && (std::abs(offset_us - *last_offset_us) > max_drift_us ||
                             *time_us < index_[first - 1].time_us - max_drift_us)) {
        return false;
      }
      for (; first < (span < num_spans ? probe + 1 : index_.size()); ++first) {
        index_[first].time_us += offset_us;
        if (first == 0) continue;
        index_[first].time_us = std::max(index_[first].time_us, index_[first - 1].time_us);
      }
      last_offset_us = offset_us;
    }
    return true;
  }

  std::unique_ptr<topic_reader> topic_;
  bool has_read_index_ = false;
  std::vector<timed_place> index_;
  event_storage probed_;
};

/// A camera's own words, whose decoding depends on all the messages before.
class evt3_bag_source final : public event_source {
 public:
  explicit evt3_bag_source(std::unique_ptr<topic_reader> topic) : topic_(std::move(topic)) {}

  std::string_view format() const override { return topic_->format(); }
  std::optional<events::sensor_size> sensor() const override { return topic_->sensor(); }
  bool is_one_piece() const override { return topic_->is_one_piece(); }

  /// Raw words would lack the triggers of other topics.
  std::optional<events::raw_format> raw_format() const override {
    if (topic_->has_trigger_topics()) return std::nullopt;
    return events::raw_format::evt3;
  }

  events::raw_tally tally() const override {
    events::raw_tally all = decoder_.tally();
    all.triggers += num_other_triggers_;
    return all;
  }

  std::vector<message> warnings(const events::raw_tally& decoded) const override {
    std::vector<message> all = topic_->warnings();
    warn_of(decoded, all);
    if (has_partial_word_) all.emplace_back(cut_short(1, "word"));
    return all;
  }

  events::view next_events(std::vector<events::trigger>* triggers, std::size_t wanted) override {
    // The words and their events stay in the cache together.
    const std::size_t size = std::max(std::size_t{32} << 10, wanted * word_bytes);
    for (;;) {
      const bytes_view words = next_words(size / 2, size);
      const events::view block = decode(words, triggers);
      if (block.size > 0 || words.size == 0) return block;
    }
  }

  events::raw_view next_raw(std::uint64_t max_bytes) override {
    const std::size_t size = std::max(max_bytes - max_bytes % word_bytes, word_bytes);
    return {events::raw_format::evt3, next_words(size, size)};
  }

  std::optional<bookmark> mark() const override {
    if (!topic_->is_between_chunks()) return std::nullopt;
    const topic_place place = topic_->place();
    return bookmark{place.num_chunks, state{place, decoder_access::state_of(decoder_)}};
  }

  void resume(const bookmark& place) override {
    const auto [in_topic, words] = std::any_cast<state>(place.state);
    topic_->seek(in_topic);
    decoder_access::state_of(decoder_) = words;
  }

  std::optional<time_bounds> skim() override {
    const bytes_view words = next_words(input_file::block_bytes / 2, input_file::block_bytes);
    if (words.size == 0 && topic_->triggers.empty()) return std::nullopt;
    if (topic_->triggers.empty()) {
      if (const auto times = decoder_access::skim(decoder_, words)) return times;
    }
    std::vector<events::trigger> triggers;
    const events::view block = decode(words, &triggers);
    return bounds_of(block, triggers);
  }

 private:
  using state = std::pair<topic_place, evt_state>;
  static constexpr std::size_t word_bytes = sizeof(evt3::word);

  /// Whole words, which are copied together since messages are small, and may end inside one.
  bytes_view next_words(std::size_t enough, std::size_t full) {
    words_.clear();
    const auto take = [&](event_message& next, std::size_t /*filled*/) {
      if (next.kind() != event_message::encoding::evt3) {
        throw malformed_bytes("its encoding is not that of the messages before it");
      }
      const std::string_view bytes = next.take_bytes(full - words_.size());
      words_ += bytes;
      return bytes.size();
    };
    fill_block(*topic_, enough, full, take);
    if (words_.size() % word_bytes != 0) {
      full = words_.size() + 1;
      if (fill_block(*topic_, 1, 1, take) == 0) has_partial_word_ = true;
    }
    return {words_.data(), words_.size() - words_.size() % word_bytes};
  }

  events::view decode(bytes_view words, std::vector<events::trigger>* triggers) {
    const std::vector<events::trigger> others = std::exchange(topic_->triggers, {});
    num_other_triggers_ += others.size();
    if (triggers == nullptr) return decoder_.decode(words);
    triggers->insert(triggers->end(), others.begin(), others.end());
    return decoder_.decode(words, *triggers);
  }

  std::unique_ptr<topic_reader> topic_;
  events::decoder decoder_{events::raw_format::evt3};
  std::string words_;
  std::uint64_t num_other_triggers_ = 0;
  bool has_partial_word_ = false;
};

}  // namespace

std::unique_ptr<event_source> open_bag(input_file& file, const io::open_options& options) {
  auto topic = std::make_unique<topic_reader>(file, options);
  if (topic->is_evt3()) return std::make_unique<evt3_bag_source>(std::move(topic));
  return std::make_unique<timed_bag_source>(file, std::move(topic));
}

}  // namespace densefold::detail
