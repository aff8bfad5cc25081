// From a job's files and folders to its tasks.

#include "pipeline/preprocess/discovery.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "io/read/folders.hpp"
#include "pipeline/preprocess/layout.hpp"
#include "pipeline/preprocess/presets.hpp"

namespace densefold::preprocess {
namespace {

namespace fs = std::filesystem;

bool has_recording_extension(const fs::path& path) {
  if (path.extension() == ".gz" || path.extension() == ".zst" || path.extension() == ".zstd") {
    return has_recording_extension(path.stem());
  }
  constexpr std::string_view known[] = {
      ".raw", ".dat", ".aedat", ".aedat2", ".aedat3", ".aedat4", ".es",  ".bin", ".h5",  ".hdf5",
      ".npy", ".npz", ".txt",   ".csv",    ".bs2",    ".mat",    ".bag", ".db3", ".mcap"};
  return std::ranges::count(known, detail::lower_case(path.extension().native())) > 0;
}

bool holds_labels(const fs::path& file) { return file.native().ends_with(layout::boxes_suffix); }

bool has_any_labels(const fs::path& folder) {
  std::error_code unreadable;
  return std::ranges::any_of(fs::directory_iterator(folder, unreadable), holds_labels);
}

bool holds_results(const fs::path& folder) {
  std::error_code unreadable;
  return folder.filename() == layout::rvt_tensors_folder ||
         folder.filename() == layout::rvt_labels_folder ||
         fs::exists(folder / layout::record, unreadable);
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code absent;
  return fs::equivalent(a, b, absent);
}

/// Absolute, and without ".", ".." or a last slash. Links stay, since users know them by name.
fs::path tidied(const fs::path& path) {
  fs::path result;
  for (const fs::path& part : fs::absolute(path)) {
    std::error_code absent;
    if (part == "..") {
      result = (fs::is_symlink(result, absent) ? fs::weakly_canonical(result, absent) : result)
                   .parent_path();
    } else if (part != "." && !part.empty()) {
      result /= part;
    }
  }
  return result;
}

fs::path expanded(std::string_view pattern, const task& part, preset which) {
  if (pattern.empty()) return {};
  const std::pair<std::string_view, std::string> fields[] = {{"{folder}", part.input.parent_path()},
                                                             {"{stem}", stem_of(part.input, which)},
                                                             {"{name}", part.name}};
  std::string path;
  while (!pattern.empty()) {
    const auto* field = std::ranges::find_if(
        fields, [&](const auto& each) { return pattern.starts_with(each.first); });
    const bool is_field = field != std::end(fields);
    path += is_field ? field->second : pattern.substr(0, 1);
    pattern.remove_prefix(is_field ? field->first.size() : 1);
  }
  return tidied(path);
}

/// Empty if the job has no labels. Prophesee's "a_td.h5" has "a_bbox.npy", so a pattern that finds
/// no file is tried again with the stem that RVT's presets use.
fs::path labels_of(const task& part, const job& whole) {
  if (whole.labels_pattern.empty() && !is_rvt(whole.preset)) return {};
  const std::string pattern = whole.labels_pattern.empty()
                                  ? detail::concat("{folder}/{stem}", layout::boxes_suffix)
                                  : whole.labels_pattern;
  const fs::path literal = expanded(pattern, part, whole.preset);
  const fs::path shortened = expanded(pattern, part, preset::rvt_gen1);
  std::error_code absent;
  return !fs::exists(literal, absent) && fs::exists(shortened, absent) ? shortened : literal;
}

/// In bytes, of all its files. One that cannot be read counts as empty.
std::uint64_t size_of_recording(const fs::path& input) {
  std::vector<fs::path> files = detail::parts_of_recording(input);
  if (files.empty()) files = {input};
  std::uint64_t total = 0;
  for (const fs::path& file : files) {
    std::error_code unreadable;
    const std::uintmax_t size = fs::file_size(file, unreadable);
    if (!unreadable) total += size;
  }
  return total;
}

/// The recordings among a job's inputs.
class input_search {
 public:
  explicit input_search(const job& whole) : job_(whole) {
    for (const fs::path& given : whole.inputs) {
      const fs::path input = tidied(given);
      const bool is_folder = is_folder_of_recordings(input);
      include_in_root(is_folder ? input : input.parent_path());
      if (is_folder) {
        search(input);
      } else {
        found_.insert(input);
      }
    }
    drop_side_files();
  }

  /// A name keeps its extensions if it would be that of another recording, or of a folder of them.
  std::vector<task> named_tasks() const {
    std::map<fs::path, int> uses;
    for (const fs::path& input : found_) {
      for (fs::path name = short_name(input); !name.empty(); name = name.parent_path()) {
        ++uses[name];
      }
    }
    std::vector<task> tasks;
    for (const fs::path& input : found_) {
      const fs::path name = short_name(input);
      tasks.push_back({input, uses[name] == 1 ? name : input.lexically_relative(root_)});
    }
    return tasks;
  }

  /// The files that are neither a recording nor go with one.
  std::vector<fs::path> unused_by(std::span<const task> tasks) const {
    std::set<fs::path> unused = others_;
    if (!job_.mask_path.empty()) unused.erase(tidied(job_.mask_path));
    for (const task& part : tasks) {
      for (const fs::path& used : {part.input, part.times, part.map, part.labels}) {
        unused.erase(used);
      }
    }
    return {unused.begin(), unused.end()};
  }

 private:
  fs::path short_name(const fs::path& input) const {
    return input.lexically_relative(root_).replace_filename(stem_of(input, job_.preset));
  }

  /// Times, maps, masks and labels have the same extensions as recordings, so leave them out.
  void drop_side_files() {
    if (!job_.mask_path.empty()) found_.erase(tidied(job_.mask_path));
    for (const fs::path& input : std::vector(found_.begin(), found_.end())) {
      const task part{input, short_name(input)};
      for (const fs::path& side_file :
           {expanded(job_.times_pattern, part, job_.preset),
            expanded(job_.map_pattern, part, job_.preset), labels_of(part, job_)}) {
        if (side_file != input) found_.erase(side_file);
      }
    }
  }

  void include_in_root(const fs::path& folder) {
    if (root_.empty()) root_ = folder;
    while (std::ranges::mismatch(root_, folder).in1 != root_.end()) root_ = root_.parent_path();
  }

  bool is_wanted(const fs::path& file) const {
    if (job_.match.empty()) return looks_like_recording(file, job_.reading);
    fs::path above = file.parent_path();
    for (auto i = std::ranges::count(job_.match, '/'); i > 0; --i) above = above.parent_path();
    return ::fnmatch(job_.match.c_str(), file.lexically_relative(above).c_str(), FNM_PATHNAME) == 0;
  }

  void search(const fs::path& folder) {
    const auto is_this = [&](const fs::path& above) { return is_same_file(above, folder); };
    if (std::ranges::any_of(above_, is_this)) return;
    above_.push_back(folder);
    std::error_code unreadable;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
      const fs::path& path = entry.path();
      if (path.filename().native().starts_with('.')) continue;
      if (!is_folder_of_recordings(path)) {
        (is_wanted(path) ? found_ : others_).insert(path);
      } else if (!holds_results(path) && !is_same_file(path, job_.output)) {
        search(path);
      }
    }
    if (unreadable) found_.insert(folder);  // Its task fails, and says why.
    above_.pop_back();
  }

  const job& job_;
  std::set<fs::path> found_;
  std::set<fs::path> others_;
  fs::path root_;                ///< The deepest folder that has all the inputs.
  std::vector<fs::path> above_;  ///< The folders being searched, to detect a cycle of links.
};

}  // namespace

bool is_folder_of_recordings(const fs::path& path) {
  std::error_code absent;
  return fs::is_directory(path, absent) && detail::parts_of_recording(path).empty();
}

std::vector<task> find_recordings(const job& whole) { return input_search(whole).named_tasks(); }

bool looks_like_recording(const fs::path& path, const io::open_options& reading) {
  if (!has_recording_extension(path)) return !detail::parts_of_recording(path).empty();
  if (holds_labels(path)) return false;
  const std::string name = detail::lower_case(path.filename().native());
  const auto is_in_name = [&](std::string_view word) { return detail::contains(name, word); };
  const bool may_be_notes =
      name.ends_with(".txt") || name.ends_with(".csv") || name.ends_with(".npy");
  constexpr std::string_view notes[] = {"timestamps", "readme", "license"};
  // MATLAB's files lie beside many data sets, with their labels and calibration.
  if (!is_in_name("rectify_map") && !name.ends_with(".mat") &&
      !(may_be_notes && std::ranges::any_of(notes, is_in_name))) {
    return true;
  }
  try {
    // Assume a time unit here. If the unit is unclear, the task will report that.
    io::open_options lenient = reading;
    lenient.time_unit = reading.time_unit.value_or(io::time_unit::us);
    std::error_code absent;
    return fs::is_regular_file(path, absent) && io::reader(path, lenient).can_rewind();
  } catch (const error&) {
    return false;
  }
}

std::string stem_of(const fs::path& recording, preset which) {
  fs::path stem = recording.filename();
  while (has_recording_extension(stem)) stem = stem.stem();
  std::string text = stem;
  constexpr std::string_view events_suffix = "_td";
  if (is_rvt(which) && text.ends_with(events_suffix)) {
    text.resize(text.size() - events_suffix.size());
  }
  return text.empty() || text.starts_with('.') ? recording.filename().native() : text;
}

task_list find_tasks(const job& whole) {
  check_job(whole);
  const auto is_empty = [](const fs::path& path) { return path.empty(); };
  if (whole.inputs.empty() || std::ranges::any_of(whole.inputs, is_empty) || whole.output.empty()) {
    detail::fail<argument_error>("give at least one input, and an output folder");
  }
  const fs::path output = tidied(whole.output);
  if (std::error_code absent; fs::exists(output, absent) && !fs::is_directory(output, absent)) {
    detail::fail<argument_error>("the output, ", output.string(), ", is not a folder");
  }

  const input_search search(whole);
  std::vector<task> tasks = search.named_tasks();
  std::map<fs::path, bool> is_labelled;
  const bool has_own_map =
      whole.preset == preset::dsec && whole.map_pattern.empty() &&
      std::get<events::voxel_options>(whole.tensor.options).rectify_map.empty();
  for (task& part : tasks) {
    part.output_root = output;
    part.times = expanded(whole.times_pattern, part, whole.preset);
    part.map = has_own_map ? part.input.parent_path() / layout::dsec_map
                           : expanded(whole.map_pattern, part, whole.preset);
    part.labels = labels_of(part, whole);
    part.input_bytes = size_of_recording(part.input);
    if (!is_rvt(whole.preset)) continue;
    const auto [split, is_new] = is_labelled.try_emplace(part.input.parent_path());
    if (is_new) split->second = has_any_labels(split->first);
    part.is_in_labelled_split = split->second;
  }
  if (tasks.empty()) {
    detail::fail<data_error>("found no recordings in ", whole.inputs[0].string(),
                             whole.inputs.size() > 1 ? " and the other inputs" : "", "; ",
                             detail::the_option("match"), " says which files are");
  }
  std::ranges::stable_sort(tasks, std::greater(), &task::input_bytes);
  return {tasks, search.unused_by(tasks)};
}

}  // namespace densefold::preprocess
