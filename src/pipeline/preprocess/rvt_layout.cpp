// The folders and files that RVT's data loader opens.

#include <zip.h>

#include <map>

#include "base/errors.hpp"
#include "base/wording.hpp"
#include "events/representations/descriptor.hpp"
#include "pipeline/preprocess/labels.hpp"
#include "pipeline/preprocess/layout.hpp"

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

std::string rvt_folder_name(events::representation what, const events::windowing& windows) {
  const std::string length =
      windows.count != 0 ? concat("ne=", windows.count) : concat("dt=", windows.duration_us / 1e3);
  if (const auto* histogram = std::get_if<events::histogram_options>(&what)) {
    return concat("stacked_histogram_", length, "_nbins=", histogram->bins);
  }
  if (const auto* density = std::get_if<events::density_options>(&what)) {
    return concat("mixeddensity_stack_", length, "_nbins=", density->bins,
                  density->cutoff ? concat("_cutoff=", *density->cutoff) : "");
  }
  const auto* bins = detail::find_parameter<std::int64_t>(what, "bins");
  return concat(detail::descriptor_of(what).name, "_", length,
                bins != nullptr && *bins != 0 ? concat("_nbins=", *bins) : "");
}

void add_rvt_labels(plan& made, const window_labels& labels) {
  std::map<std::int64_t, std::int64_t> window_ending_at;
  for (const std::int64_t& end : labels.ends_us) {
    window_ending_at.emplace(end, &end - labels.ends_us.data());
  }
  const auto time_at = [&](std::size_t i) { return labels.boxes.time_us(labels.rows[i]); };
  std::vector<std::int64_t> first_rows, window_indices;
  for (std::size_t i = 0; i < labels.rows.size(); ++i) {
    if (i > 0 && time_at(i) == time_at(i - 1)) continue;
    first_rows.push_back(i);
    window_indices.push_back(window_ending_at[time_at(i)]);
  }
  made.beside_tensors[layout::rvt_index] = npy_of(window_indices);
  made.labels[layout::timestamps] = npy_of(labels.times_us);
  made.labels[layout::rvt_labels] = npz_of({{"labels.npy", labels.boxes.to_npy(labels.rows)},
                                            {"objframe_idx_2_label_idx.npy", npy_of(first_rows)}});
}

/// The last multiple of `step_us` that is not after the first event.
std::int64_t aligned_start_us(io::reader& file, std::int64_t step_us) {
  const std::int64_t first_us = first_time_us(file);
  return first_us - (first_us % step_us + step_us) % step_us;
}

}  // namespace

void lay_out_for_rvt(plan& made, const job& whole, const task& part, io::reader& file,
                     std::uint64_t max_windows) {
  const bool halves = whole.preset == preset::rvt_gen4;
  made.data_name = halves ? layout::rvt_halved_data : layout::rvt_data;
  const auto options = detail::shared_in(made.tensor.options);
  events::windowing& windows = options.windows;
  made.subfolder = std::filesystem::path(layout::rvt_tensors_folder) /
                   rvt_folder_name(made.tensor.options, windows);
  if (halves) options.transform = events::transform(options.sensor).halve();
  if (!whole.labels_pattern.empty() || exists(symlink_status(part.labels))) {
    const std::optional<window_labels> labels = take_labels(made, whole, part, file, max_windows);
    if (labels) add_rvt_labels(made, *labels);
    return;
  }
  // RVT's loader refuses a whole split if one recording in it has no labels.
  if (part.is_in_labelled_split) {
    made.why_left_out = "others beside it have labels, but there is no " +
                        detail::printable(part.labels.filename().native());
    return;
  }
  made.warnings.emplace_back("found no labels, " + part.labels.filename().string() + ", beside it");
  if (whole.step_us && windows.duration_us == 0) {
    detail::fail<data_error>("it has no labels, without which windows of a count take no ",
                             detail::option("step_us"));
  }
  windows.step = whole.step_us.value_or(windows.step);
  if (!windows.ends_us && windows.duration_us != 0 && !options.start_us) {
    options.start_us =
        aligned_start_us(file, windows.step != 0 ? windows.step : windows.duration_us);
  }
}

}  // namespace densefold::preprocess
