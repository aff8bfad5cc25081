#include "io/read/event_source.hpp"

#include "io/table_columns.hpp"

namespace densefold::detail {

std::optional<time_bounds> event_source::skim() {
  std::vector<events::trigger> triggers;
  const std::span<const std::int64_t> times = table_columns(next_events(&triggers, 0)).t;
  if (times.empty() && triggers.empty()) return std::nullopt;
  time_bounds bounds;
  for (const std::int64_t t : times) bounds.include({t, t});
  for (const events::trigger& edge : triggers) bounds.include({edge.t, edge.t});
  return bounds;
}

namespace {

/// Adds a constant to every time. It offers no raw words, because they would lack the shift.
class shifted_source final : public event_source {
 public:
  shifted_source(std::unique_ptr<event_source> stored, std::int64_t shift_us)
      : stored_(std::move(stored)), shift_us_(shift_us) {}

  std::string_view format() const override { return stored_->format(); }
  std::optional<events::sensor_size> sensor() const override { return stored_->sensor(); }
  events::raw_tally tally() const override { return stored_->tally(); }
  std::vector<message> warnings(const events::raw_tally& decoded) const override {
    return stored_->warnings(decoded);
  }
  std::optional<bookmark> mark() const override { return stored_->mark(); }
  void resume(const bookmark& place) override { stored_->resume(place); }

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
  std::unique_ptr<event_source> stored_;
  std::int64_t shift_us_;
  std::vector<std::int64_t> times_;
};

}  // namespace

std::unique_ptr<event_source> shifted_by(std::int64_t shift_us,
                                         std::unique_ptr<event_source> source) {
  if (shift_us == 0) return source;
  return std::make_unique<shifted_source>(std::move(source), shift_us);
}

}  // namespace densefold::detail
