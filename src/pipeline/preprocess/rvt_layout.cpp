// The folders and files that RVT's data loader opens.

#include <zip.h>

#include <algorithm>
#include <map>

#include "base/errors.hpp"
#include "base/wording.hpp"
#include "events/representations/descriptor.hpp"
#include "io/table_columns.hpp"
#include "pipeline/preprocess/box_filter.hpp"
#include "pipeline/preprocess/box_table.hpp"
#include "pipeline/preprocess/discovery.hpp"
#include "pipeline/preprocess/layout.hpp"
#include "pipeline/preprocess/plan.hpp"
#include "pipeline/preprocess/rvt_labels.hpp"

namespace densefold::preprocess {
namespace {

using detail::concat;

/// An uncompressed archive, whose bytes do not depend on the time.
std::string npz_of(const small_files& members) {
  const auto require = [](bool has_worked) {
    if (!has_worked) throw std::bad_alloc();  // Nothing else can fail in memory.
  };
  const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> bytes(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open_from_source(bytes.get(), ZIP_TRUNCATE, nullptr), zip_discard);
  require(archive != nullptr);
  zip_source_keep(bytes.get());
  for (const auto& [name, content] : members) {
    constexpr zip_uint16_t first_day_of_1980 = 1 << 5 | 1;
    zip_source_t* source = zip_source_buffer(archive.get(), content.data(), content.size(), 0);
    const zip_int64_t index = zip_file_add(archive.get(), std::string(name).c_str(), source, 0);
    require(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0 &&
            zip_file_set_dostime(archive.get(), index, 0, first_day_of_1980, 0) == 0);
  }
  zip_stat_t made;
  require(zip_close(archive.release()) == 0 && zip_source_stat(bytes.get(), &made) == 0 &&
          zip_source_open(bytes.get()) == 0);
  std::string result(made.size, '\0');
  require(zip_source_read(bytes.get(), result.data(), result.size()) == std::ssize(result));
  return result;
}

std::string rvt_folder_name(const events::representation& what, const events::windowing& windows) {
  const std::string length =
      windows.count != 0 ? concat("ne=", windows.count) : concat("dt=", windows.duration_us / 1e3);
  if (const auto* histogram = std::get_if<events::histogram_options>(&what)) {
    return concat("stacked_histogram_", length, "_nbins=", histogram->bins);
  }
  const auto& density = std::get<events::density_options>(what);
  return concat("mixeddensity_stack_", length, "_nbins=", density.bins,
                density.cutoff ? concat("_cutoff=", *density.cutoff) : "");
}

/// Keeps the labels that lie at a window's end. Unless the ends are given, the labels decide them.
void take_labels(plan& made, preset which, const std::filesystem::path& path,
                 events::sensor_size sensor, events::windowing& windows,
                 std::uint64_t max_windows) {
  detail::input_file file(path);
  box_table boxes(file);
  made.warnings.insert(made.warnings.end(), boxes.warnings.begin(), boxes.warnings.end());
  std::vector<std::size_t> rows = passing_rows(
      boxes, which == preset::rvt_gen4 ? io::box_filter::rvt_gen4 : io::box_filter::rvt_gen1,
      {sensor, path.parent_path().filename() == "train"});
  std::vector<std::int64_t> times;
  for (const std::size_t row : rows) {
    if (times.empty() || times.back() != boxes.time_us(row)) times.push_back(boxes.time_us(row));
  }
  if (!windows.ends_us) {
    if (windows.step != 0) {
      detail::fail<data_error>("its labels decide where windows end, so they take no overlap");
    }
    label_schedule schedule = schedule_for(times, which, max_windows);
    times = std::move(schedule.label_times_us);
    windows.ends_us = made.tensor.keep(std::move(schedule.ends_us));
  }
  if (times.empty()) {
    made.why_left_out =
        concat("of its ", detail::counted(boxes.size(), "label"), ", none passes RVT's filter");
    return;
  }

  std::map<std::int64_t, std::int64_t> window_ending_at;
  for (const std::int64_t& end : *windows.ends_us) {
    window_ending_at.emplace(end, &end - windows.ends_us->data());
  }
  const std::size_t num_off_the_ends =
      std::erase_if(times, [&](std::int64_t time) { return !window_ending_at.contains(time); });
  if (times.empty()) detail::fail<data_error>("none of its labels is at the end of a window");
  if (num_off_the_ends > 0) {
    made.warnings.push_back(concat("left out the labels of ",
                                   detail::counted(num_off_the_ends, "time"),
                                   " at which no window ends"));
  }
  std::erase_if(rows, [&](std::size_t row) {
    return !std::ranges::binary_search(times, boxes.time_us(row));
  });

  std::vector<std::int64_t> first_rows, window_indices;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (i > 0 && boxes.time_us(rows[i]) == boxes.time_us(rows[i - 1])) continue;
    first_rows.push_back(i);
    window_indices.push_back(window_ending_at[boxes.time_us(rows[i])]);
  }
  made.beside_tensors[layout::rvt_index] = npy_of(window_indices);
  made.labelled = {times.front(), times.back()};
  made.labels[layout::timestamps] = npy_of(times);
  made.labels[layout::rvt_labels] = npz_of(
      {{"labels.npy", boxes.to_npy(rows)}, {"objframe_idx_2_label_idx.npy", npy_of(first_rows)}});
}

/// The last multiple of `step_us` that is not after the first event.
std::int64_t aligned_start_us(io::reader& file, std::int64_t step_us) {
  const detail::table_columns block(file.next_events());
  const std::int64_t first_us = block.t.empty() ? 0 : block.t.front();
  file.rewind();
  return first_us - (first_us % step_us + step_us) % step_us;
}

}  // namespace

void lay_out_for_rvt(plan& made, preset which, const task& part, io::reader& file,
                     std::uint64_t max_windows) {
  const bool halves = which == preset::rvt_gen4;
  made.data_name = halves ? layout::rvt_halved_data : layout::rvt_data;
  const std::filesystem::path boxes = labels_of(part.input, which);
  const auto options = detail::shared_in(made.tensor.options);
  events::windowing& windows = options.windows;
  made.subfolder = std::filesystem::path(layout::rvt_tensors_folder) /
                   rvt_folder_name(made.tensor.options, windows);
  if (halves) options.transform = events::transform(options.sensor).halve();
  if (exists(symlink_status(boxes))) {
    return take_labels(made, which, boxes, options.sensor, windows, max_windows);
  }
  // RVT's loader refuses a whole split if one recording in it has no labels.
  if (part.is_in_labelled_split) {
    made.why_left_out = "others beside it have labels, but there is no " +
                        detail::printable(boxes.filename().native());
    return;
  }
  made.warnings.emplace_back("found no labels, " + boxes.filename().string() + ", beside it");
  if (!windows.ends_us && windows.duration_us != 0 && !options.start_us) {
    options.start_us =
        aligned_start_us(file, windows.step != 0 ? windows.step : windows.duration_us);
  }
}

}  // namespace densefold::preprocess
