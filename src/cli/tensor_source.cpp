#include "cli/tensor_source.hpp"

#include <algorithm>

#include "cli/progress_bar.hpp"

namespace densefold::cli {
namespace {

/// Whether to find the output's size at once: it is heading past a limit, and has already outgrown
/// the input, so that another pass costs little beside it.
bool is_worth_counting(std::uint64_t num_windows, std::uint64_t window_bytes,
                       const io::progress& read, const output_limits& limits) {
  const std::uint64_t input_bytes = read.total_bytes.value_or(0);
  const std::uint64_t most_windows = std::min(limits.max_windows, limits.max_bytes / window_bytes);
  const double share_read = static_cast<double>(read.done_bytes) / static_cast<double>(input_bytes);
  return num_windows * window_bytes / 2 > input_bytes &&
         static_cast<double>(num_windows) > share_read * static_cast<double>(most_windows);
}

void preview(filtered_events& source, events::stream& stream) {
  bool wants_more = true;
  source.each_block(true,
                    [&](const auto& block) { wants_more = wants_more && stream.preview(block); });
  stream.end_preview();
}

}  // namespace

std::uint64_t tensor_source::count_windows() const {
  events::stream stream = open();
  if (const std::optional<std::uint64_t> total = stream.total_windows()) return *total;
  io::reader file = input.open(ctx.options().threads);
  if (filters.looks_at_other_events()) {
    filtered_events source = filter(file);
    preview(source, stream);
    return stream.total_windows().value_or(0);
  }
  io::window_reader pass(file, std::move(stream));
  pass.preview_file();
  return pass.stream().total_windows().value_or(0);
}

filtered_events tensor_source::filter(io::reader& file) const {
  return {ctx, filters, shared, file, [&file](bool is_first_of_two, const auto& use) {
            read_through(file, is_first_of_two, use);
          }};
}

void tensor_source::write(io::reader& file, events::stream stream, const limit_finder& limits_for,
                          tensor_output& output, tensor_report& done) const {
  if (!filters.looks_at_other_events()) {
    return write_unfiltered(file, std::move(stream), limits_for, output, done);
  }
  filtered_events source = filter(file);
  const bool wants_count = output.needs_count() || filters.holds_all();
  if (stream.needs_preview() || (wants_count && !stream.total_windows())) preview(source, stream);
  if (const auto total = stream.total_windows()) output.expect(*total, limits_for(file));

  const auto append = [&](const events::window& next) {
    output.check(next.index + 1, false, limits_for(file));
    output.append(next.values);
    done.note(next);
  };
  source.each_block(false, [&](const events::view& block) { stream.push(block, append); });
  stream.flush(append);
  input.warn_of(file.warnings());
  done.call = stream.report();
  source.add_tally_to(done.call.events);
}

// Here the backend is given a file's raw words.
void tensor_source::write_unfiltered(io::reader& file, events::stream fresh,
                                     const limit_finder& limits_for, tensor_output& output,
                                     tensor_report& done) const {
  progress_bar bar;
  io::progress read{.total_bytes = file.size_bytes()};
  io::window_reader source(file, std::move(fresh),
                           {.on_progress = [&](const io::progress& now) { bar.show(read = now); },
                            .ends_at_last_window = may_end_early});
  const events::stream& stream = source.stream();
  std::error_code absent;
  const bool can_reopen = std::filesystem::is_regular_file(input.path, absent);
  const bool is_copy = file.can_rewind() && !can_reopen;
  if (!stream.total_windows() && (stream.needs_preview() || output.needs_count() || is_copy)) {
    source.preview_file();
  }
  std::optional<std::uint64_t> total = stream.total_windows();
  if (total) output.expect(*total, limits_for(file));

  for (const events::window& next : source) {
    const std::uint64_t count = next.index + 1;
    if (!total) total = stream.total_windows();
    if (!total && can_reopen &&
        is_worth_counting(count, output.window_bytes(), read, limits_for(file))) {
      total = count_windows();
    }
    output.check(std::max(total.value_or(0), count), total.has_value(), limits_for(file));
    output.append(next.values);
    done.note(next);
  }
  bar.clear();
  input.warn_of(source.warnings());
  done.call = stream.report();
  done.has_read_all = !source.ended_early();
}

}  // namespace densefold::cli
