#include "io/read/event_source.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "io/table_columns.hpp"

namespace densefold::detail {

std::optional<events::sensor_size> sensor_if_valid(std::int64_t width, std::int64_t height) {
  if (std::min(width, height) < 1 || std::max(width, height) > UINT16_MAX) return std::nullopt;
  return events::sensor_size{static_cast<int>(width), static_cast<int>(height)};
}

time_bounds bounds_of(const events::view& block, std::span<const events::trigger> triggers) {
  time_bounds bounds;
  for (const std::int64_t t : table_columns(block).t) bounds.include({t, t});
  for (const events::trigger& edge : triggers) bounds.include({edge.t, edge.t});
  return bounds;
}

std::optional<time_bounds> event_source::skim() {
  std::vector<events::trigger> triggers;
  const events::view block = next_events(&triggers, 0);
  if (block.size == 0 && triggers.empty()) return std::nullopt;
  return bounds_of(block, triggers);
}

namespace {

/// The base of sources that change the events of another. It offers no raw words, because they
/// would lack the change.
class adjusted_source : public event_source {
 public:
  explicit adjusted_source(std::unique_ptr<event_source> stored) : stored_(std::move(stored)) {}

  std::string_view format() const override { return stored_->format(); }
  std::optional<events::sensor_size> sensor() const override { return stored_->sensor(); }
  events::raw_tally tally() const override { return stored_->tally(); }
  std::vector<message> warnings(const events::raw_tally& decoded) const override {
    return stored_->warnings(decoded);
  }
  std::optional<bookmark> mark() const override { return stored_->mark(); }
  void resume(const bookmark& place) override { stored_->resume(place); }
  bool is_one_piece() const override { return stored_->is_one_piece(); }

 protected:
  std::unique_ptr<event_source> stored_;
};

class shifted_source final : public adjusted_source {
 public:
  shifted_source(std::unique_ptr<event_source> stored, std::int64_t shift_us)
      : adjusted_source(std::move(stored)), shift_us_(shift_us) {}

  events::view next_events(std::vector<events::trigger>* triggers, std::size_t wanted) override {
    const std::size_t known = triggers != nullptr ? triggers->size() : 0;
    events::view block = stored_->next_events(triggers, wanted);
    for (std::size_t i = known; triggers != nullptr && i < triggers->size(); ++i) {
      (*triggers)[i].t += shift_us_;
    }
    const std::span<const std::int64_t> stored_times = table_columns(block).t;
    times_.resize(block.size);
    for (std::size_t i = 0; i < block.size; ++i) times_[i] = stored_times[i] + shift_us_;
    block.t.data = times_.data();
    return block;
  }

  std::optional<time_bounds> skim() override {
    std::optional<time_bounds> bounds = stored_->skim();
    if (bounds && bounds->earliest_us <= bounds->latest_us) {
      bounds = {bounds->earliest_us + shift_us_, bounds->latest_us + shift_us_};
    }
    return bounds;
  }

 private:
  std::int64_t shift_us_;
  std::vector<std::int64_t> times_;
};

class one_based_source final : public adjusted_source {
 public:
  one_based_source(const input_file& file, std::unique_ptr<event_source> stored)
      : adjusted_source(std::move(stored)), file_(file) {}

  events::view next_events(std::vector<events::trigger>* triggers, std::size_t wanted) override {
    events::view block = stored_->next_events(triggers, wanted);
    const table_columns stored(block);
    block.x.data = less_one(stored.x, x_);
    block.y.data = less_one(stored.y, y_);
    return block;
  }

  // The times do not change, so the stored source's index holds for these events too.
  std::optional<time_bounds> skim() override { return stored_->skim(); }
  bool has_believed_an_index() const override { return stored_->has_believed_an_index(); }
  std::int64_t index_margin_us() const override { return stored_->index_margin_us(); }
  std::optional<std::int64_t> time_at(const bookmark& place) override {
    return stored_->time_at(place);
  }

 private:
  const std::uint16_t* less_one(std::span<const std::uint16_t> stored,
                                std::vector<std::uint16_t>& room) const {
    if (std::ranges::count(stored, 0) > 0) {
      fail<data_error>(file_.name(), " has a coordinate of 0, so they do not count from 1, as ",
                       the_option("one_based"), " says");
    }
    room.resize(stored.size());
    std::ranges::transform(stored, room.begin(), [](int value) { return value - 1; });
    return room.data();
  }

  const input_file& file_;
  std::vector<std::uint16_t> x_;
  std::vector<std::uint16_t> y_;
};

}  // namespace

std::unique_ptr<event_source> shifted_by(std::int64_t shift_us,
                                         std::unique_ptr<event_source> source) {
  if (shift_us == 0) return source;
  return std::make_unique<shifted_source>(std::move(source), shift_us);
}

std::unique_ptr<event_source> counted_from_zero(const input_file& file,
                                                std::unique_ptr<event_source> source) {
  return std::make_unique<one_based_source>(file, std::move(source));
}

}  // namespace densefold::detail
