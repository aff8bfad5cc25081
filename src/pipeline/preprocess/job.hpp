#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "densefold/events/representation.hpp"
#include "densefold/io/boxes.hpp"
#include "densefold/io/window_reader.hpp"

// Turns a data set into tensors, for the command and for Python. This is not public API.
#pragma GCC visibility push(default)
namespace densefold::preprocess {

enum class preset : std::uint8_t { none, rvt_gen1, rvt_gen4, e2vid, dsec };
using container = io::tensor_format;

/// Each throws `argument_error` for a name that it does not know.
/// @{
preset parse_preset(std::string_view name);
container parse_container(std::string_view name);
/// @}

/// The preset's options, for its default representation or that of `chosen`. With `preset::none`,
/// `chosen` is required and returned as it is. Throws `argument_error` if the two conflict.
events::representation preset_tensor(preset which,
                                     const std::optional<events::representation>& chosen);
/// The options as a JSON object, whose keys are their names.
std::string describe_options(const events::representation& what);

/// Options, with the arrays that they borrow.
struct owned_representation {
  template <class T>
  std::span<const T> keep(std::vector<T> values) {
    const auto kept = std::make_shared<const std::vector<T>>(std::move(values));
    arrays.push_back(kept);
    return *kept;
  }

  events::representation options{};
  std::vector<std::shared_ptr<const void>> arrays{};
};

struct job {
  std::vector<std::filesystem::path> inputs{};  ///< Files and folders.
  std::string match{};  ///< A shell pattern for the ends of the paths of files in those folders.
  std::filesystem::path output{};
  preprocess::preset preset = preset::none;
  /// Its sensor is ignored. The size comes from `reading`, else each file, else the preset.
  owned_representation tensor{};
  io::open_options reading{};
  io::event_filters filters{};
  /// Paths in which {folder}, {stem} and {name} are filled in for each recording. The first file
  /// replaces the tensor's windows or ends, which must not be empty; the second, its `rectify_map`.
  std::string times_pattern{};
  std::string map_pattern{};
  /// Likewise, the file of boxes. RVT's presets find theirs without it.
  std::string labels_pattern{};
  std::optional<io::box_filter> box_filter{};
  /// How far apart windows end among the labels. By default as the preset has it, or at each label.
  std::optional<std::int64_t> step_us{};
  std::string mask_path{};  ///< Already read. Given so that it is not taken for a recording.
  preprocess::container container = container::hdf5;
  bool overwrites = false;
  bool is_dry_run = false;
  /// For one recording's tensors, before compression. By default as for the tensor commands.
  std::optional<std::uint64_t> max_output_bytes{};
  std::chrono::microseconds stall_timeout = std::chrono::seconds(60);
};

/// One recording of a job. Its paths are absolute, and so the same on another machine.
struct task {
  std::filesystem::path input{};
  std::string name{};  ///< Unique in the job, as in "train/drive_07".
  std::filesystem::path output_root{};
  std::filesystem::path times{};
  std::filesystem::path map{};
  std::filesystem::path labels{};
  std::uint64_t input_bytes = 0;
  bool is_in_labelled_split = false;  ///< Whether its folder has RVT's labels for any recording.
};

struct task_list {
  std::vector<task> tasks{};
  /// The files in the job's folders that it does not use.
  std::vector<std::filesystem::path> passed_over{};
};

/// Checks the job, and lists its recordings, largest first. An input that cannot be read becomes a
/// task that fails. Throws `data_error` if there are none.
task_list find_tasks(const job& whole);

enum class status : std::uint8_t {
  written,
  skipped,   ///< It was there already, from the same input and parameters.
  planned,   ///< A dry run would write it.
  left_out,  ///< No label of it is kept, or it has none in a split that has labels.
  failed,
};
std::string_view name_of(status state);

struct outcome {
  preprocess::task task{};
  preprocess::status status = status::failed;
  message reason{};  ///< Why it failed or was left out. The members below are for other statuses.
  std::vector<message> warnings{};
  std::filesystem::path output{};  ///< The file of tensors.
  std::vector<std::int64_t> shape{};
  densefold::dtype dtype = dtype::uint8;
  std::uint64_t output_bytes = 0;  ///< That file's size; in a dry run, before compression.
  std::uint64_t num_events = 0;
};

/// Both are called on the caller's thread, and may end the run with a `cancelled_error`, or with
/// any exception that is not a `std::runtime_error`.
struct observer {
  /// Called often, even while waiting. Progress covers the input of all tasks that are not skipped.
  std::function<void(const io::progress&)> on_progress;
  std::function<void(const outcome&)> on_outcome;
};

struct backend_source {
  /// Gives the same context each time, within one process.
  std::function<context&()> open;
  /// If so, the work is done in a child, where a crash or a stall costs only one recording.
  bool survives_a_fork = true;
};

/// Does the tasks in turn, each whole or not at all. Those that another process is working on are
/// left to the end, and then waited for.
void run(const backend_source& backend, const job& whole, std::span<const task> tasks,
         const observer& callbacks);

/// Counts outcomes, and describes them as text.
class tally {
 public:
  explicit tally(const task_list& found);

  /// Returns a line such as "[2/18] train/a: uint8 (1198, 20, 360, 640), 412 MB".
  std::string add(const outcome& done);
  std::string summary(double seconds) const;
  std::uint64_t count(status state) const { return totals_[static_cast<int>(state)].count; }

 private:
  struct total {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::uint64_t num_events = 0;
  };

  std::uint64_t num_tasks_;
  std::string passed_over_;  ///< For the summary.
  std::uint64_t num_done_ = 0;
  std::array<total, static_cast<int>(status::failed) + 1> totals_{};
};

/// Whether a file in a data set's folder is one to read. Data sets keep notes, times and maps
/// beside their recordings. A file that is named like one of those is a recording only if it opens
/// as one.
bool looks_like_recording(const std::filesystem::path& path, const io::open_options& reading);

/// These serialise for another process, which must have the same version of densefold.
/// @{
std::string pack(const job& whole);
std::string pack(const task& part);
std::string pack(const outcome& done);
job unpack_job(std::string_view bytes);
task unpack_task(std::string_view bytes);
outcome unpack_outcome(std::string_view bytes);
/// @}

}  // namespace densefold::preprocess
#pragma GCC visibility pop
