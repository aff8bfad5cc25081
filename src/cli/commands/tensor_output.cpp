#include "cli/commands/tensor_output.hpp"

#include <nlohmann/json.hpp>

#include "base/tensor.hpp"
#include "base/wording.hpp"
#include "cli/messages.hpp"
#include "cli/terminal.hpp"
#include "pipeline/checks.hpp"

namespace densefold::cli {
namespace {

using detail::concat;
using detail::counted;
using nlohmann::ordered_json;

ordered_json json_of(const copy_tally& tally) {
  return {{"copies", tally.copies}, {"bytes", tally.bytes}};
}

extents shape_of(const io::window_reader& done) {
  return detail::stacked(done.report().num_windows, done.stream().window_shape());
}

}  // namespace

tensor_output::tensor_output(const std::filesystem::path& path, const io::window_reader& like,
                             std::optional<std::uint64_t> num_recordings,
                             std::uint64_t batch_windows)
    : padded_(num_recordings
                  ? std::optional(detail::stacked(batch_windows, like.stream().window_shape()))
                  : std::nullopt),
      type_(like.stream().dtype()),
      window_cells_(like.stream().window_shape().num_elements()) {
  if (path.empty()) return;
  file_ = std::make_unique<io::tensor_writer>(path, like,
                                              io::tensor_writer_options{.item_shape = padded_});
  remove_if_interrupted(file_->unfinished_path());
  if (num_recordings) file_->expect(*num_recordings);
}

void tensor_output::draw(std::filesystem::path path, const events::representation& what) {
  picture_path_ = std::move(path);
  layout_ = detail::layout_of(what);
}

bool tensor_output::needs_count() const {
  return !padded_ && (!picture_path_.empty() || (file_ && file_->needs_count()));
}

void tensor_output::expect(std::uint64_t num_windows) {
  if (file_ && !padded_) file_->expect(num_windows);
  if (!picture_path_.empty()) picture_.emplace(layout_, num_windows * window_cells_);
}

void tensor_output::append(const events::window& next) {
  if (keeps_edges_) edges_.push_back(next.range);
  if (picture_) picture_->append(next.values);
  if (!file_) return;
  if (!padded_) return file_->append(next);
  const auto* first = static_cast<const std::byte*>(next.values.data);
  gathered_.insert(gathered_.end(), first, first + next.values.size_bytes());
}

std::vector<interval> tensor_output::end_recording() {
  if (padded_) {
    const std::uint64_t size_bytes = padded_->num_elements() * size_of(type_);
    if (gathered_.size() > size_bytes) throw data_error("it has grown since it was counted");
    gathered_.resize(size_bytes);
    file_->append({.values = {gathered_.data(), *padded_, type_}});
    gathered_.clear();
  }
  return std::exchange(edges_, {});
}

void tensor_output::commit() {
  // The picture goes first. It has still to be written, and so is the more likely to fail.
  if (picture_) detail::write_picture(picture_path_, picture_->finish());
  if (file_) file_->commit();
}

void warn_of_losses(const io::window_reader& done, events::sensor_size sensor,
                    const std::string& prefix) {
  const events::stream_report call = done.report();
  for (const message& each : detail::describe_repairs(call.events, sensor)) {
    warn(detail::compose(prefix, each));
  }
  if (!call.times || call.events.outside_windows == 0) return;
  warn(concat(prefix,
              done.started_late() || done.ended_early() ? "left out at least " : "left out ",
              counted(call.events.outside_windows, "event"),
              " before, between or after the windows; the recording runs from ",
              done.started_late() ? "before " : "", call.times->begin,
              done.ended_early() ? "us to at least " : "us to ", call.times->end - 1, "us"));
}

std::string summary_of(const io::window_reader& done) {
  const events::stream_report call = done.report();
  const char* const part = done.ended_early() ? "the first " : "";
  return concat(densefold::to_string(done.stream().dtype()), " ",
                densefold::to_string(shape_of(done)), " from ",
                done.started_late() ? "a part with " : part, counted(call.num_events, "event"),
                " on ", call.backend);
}

std::string report_of(const io::window_reader& done, const std::vector<interval>& edges) {
  ordered_json pairs = ordered_json::array();
  for (const interval& each : edges) pairs.push_back(ordered_json::array({each.begin, each.end}));
  const events::stream_report call = done.report();
  const extents sizes = shape_of(done);
  const ordered_json whole{{"backend", call.backend},
                           {"shape", std::vector(sizes.begin(), sizes.end())},
                           {"dtype", densefold::to_string(done.stream().dtype())},
                           {"events",
                            {{"count", call.num_events},
                             {"outside_sensor", call.events.outside_sensor},
                             {"outside_windows", call.events.outside_windows},
                             {"odd_polarity", call.events.odd_polarity},
                             {"time_reordered", call.events.time_reordered},
                             {"time_held", call.events.time_held},
                             {"time_dropped", call.events.time_dropped},
                             {"clock_restarts", call.events.clock_restarts},
                             {"saturated", call.events.saturated}}},
                           {"costs",
                            {{"to_device", json_of(call.costs.to_device)},
                             {"to_host", json_of(call.costs.to_host)},
                             {"allocations", call.costs.allocations},
                             {"scratch_bytes", call.costs.scratch_bytes},
                             {"spilled_bytes", call.costs.spilled_bytes},
                             {"launches", call.costs.launches},
                             {"waits", call.costs.waits}}},
                           {"windows", std::move(pairs)}};
  return whole.dump();
}

}  // namespace densefold::cli
