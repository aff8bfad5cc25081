#include "pipeline/preprocess/record.hpp"

#include <libdeflate.h>

#include <fstream>

#include "base/errors.hpp"
#include "base/streamed.hpp"
#include "io/read/input_file.hpp"
#include "pipeline/preprocess/layout.hpp"
#include "pipeline/preprocess/staging.hpp"

namespace densefold::preprocess {
namespace {

namespace fs = std::filesystem;
using detail::compose;
using detail::concat;
using detail::fail;

constexpr const char* microseconds_key = "modified_us";

/// Identifies a file by its size, time and a checksum of samples, since reading all of it would
/// double the work. The path is left out, so that a data set may move.
json identity_of(const fs::path& input) {
  constexpr std::uint64_t num_samples = 16, sample_bytes = 1 << 16;
  const detail::input_file file(input);
  const detail::file_stamp stamp = file.stamp();
  const std::uint64_t size = stamp.size_bytes;
  std::string sample(std::min(size, sample_bytes), '\0');
  const std::uint64_t step = std::max((size - sample.size()) / (num_samples - 1), sample_bytes);
  std::uint32_t crc = 0;
  for (std::uint64_t offset = 0; offset < size; offset += step) {
    crc = libdeflate_crc32(crc, sample.data(), file.read_at(offset, sample));
  }
  return {{"size_bytes", size},
          {"modified_s", stamp.written[0]},
          {microseconds_key, stamp.written[1] / 1000},
          {"sample_crc32", crc}};
}

json digest_of(const void* bytes, std::size_t size) {
  return {{"size_bytes", size}, {"crc32", libdeflate_crc32(0, bytes, size)}};
}

void digest_arrays(json& value) {
  if (value.is_binary()) {
    value = digest_of(value.get_binary().data(), value.get_binary().size());
  } else if (value.is_object()) {
    for (json& member : value) digest_arrays(member);
  }
}

/// Empty if it cannot be read.
std::string content_of(const fs::path& path) {
  return detail::streamed(std::ifstream(path).rdbuf());
}

std::string shown(const json& value, int indent = -1) {
  return value.dump(indent, ' ', false, json::error_handler_t::replace);
}

/// As in "bins: 10 there, 5 here". Empty if they are equal.
message first_difference(const json& there, const json& here, const std::string& name = {}) {
  if (there == here) return {};
  if (there.contains("crc32") || here.contains("crc32")) return name + ": not the same";
  if (!there.is_object() || !here.is_object()) {
    const auto show = [](const json& value) { return value.is_null() ? "not set" : shown(value); };
    // The command has other names for the options that are times.
    const bool is_option = name.ends_with("_us") && name != microseconds_key;
    return compose(is_option ? detail::option(name) : name, ": ", show(there), " there, ",
                   show(here), " here");
  }
  for (const json* either : {&here, &there}) {
    for (const auto& member : either->items()) {
      const std::string& key = member.key();
      message found = first_difference(there.value(key, json()), here.value(key, json()), key);
      if (!found.text.empty()) return found;
    }
  }
  return {};
}

/// An input that has been through an archive may have lost the microseconds of its time.
message difference_of_inputs(json there, const json& here) {
  if (there.value(microseconds_key, 0) == 0 || here.at(microseconds_key) == 0) {
    there[microseconds_key] = here.at(microseconds_key);
  }
  return first_difference(there, here);
}

bool has_files(const fs::path& folder) {
  return fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder));
}

}  // namespace

record::record(const job& whole, const task& part, const plan& wanted)
    : task_(part),
      plan_(wanted),
      overwrites_(whole.overwrites),
      input_(identity_of(part.input)),
      parameters_(to_parameters(whole, wanted.tensor.options)) {
  // The tensor's options have the sensor, wherever it came from.
  if (json& reading = parameters_["reading"]; reading.is_object()) reading.erase("sensor");
  if (parameters_["reading"].empty()) parameters_.erase("reading");
  digest_arrays(parameters_);
  const bool is_shared = !wanted.labels.empty();
  const small_files& files = is_shared ? wanted.labels : wanted.beside_tensors;
  if (const auto labels = files.find(is_shared ? layout::rvt_labels : layout::labels);
      labels != files.end()) {
    parameters_["labels"] = digest_of(labels->second.data(), labels->second.size());
  }
}

bool record::is_finished(outcome& done) const {
  const fs::path folder = task_.output_root / task_.name;
  const bool has_tensors = has_own_tensors(plan_.tensors_in(folder), done);
  return has_own_labels(folder / layout::rvt_labels_folder) && has_tensors;
}

bool record::has_own_tensors(const fs::path& folder, outcome& done) const {
  if (!has_files(folder)) return false;
  message why;
  try {
    const json stored = json::parse(content_of(folder / layout::record));
    if (const message change = difference_of_inputs(stored.at("input"), input_);
        !change.text.empty()) {
      why = compose("results of another input, or of this one before it changed (", change, ")");
    } else if (stored.at("parameters") != parameters_) {
      why = compose("results with other parameters (",
                    first_difference(stored.at("parameters"), parameters_), ")");
    } else {
      const auto is_whole = [&](const auto& file) {
        std::error_code absent;
        return file.value() == fs::file_size(folder / file.key(), absent);
      };
      const auto files = stored.at("files").items();
      if (!std::all_of(files.begin(), files.end(), is_whole)) {
        require_only_own_files(folder);
        return false;
      }
      stored.at("shape").get_to(done.shape);
      stored.at("num_events").get_to(done.num_events);
      stored.at("files").at(std::string(plan_.data_name)).get_to(done.output_bytes);
      done.dtype = parse_dtype(stored.at("dtype").get<std::string>());
      return true;
    }
  } catch (const json::exception&) {
    why = concat("files without a readable ", layout::record);
  }
  refuse_unless_overwriting(folder, why);
  return false;
}

bool record::has_own_labels(const fs::path& folder) const {
  if (plan_.labels.empty()) return true;
  bool has_all = true;
  for (const auto& [name, content] : plan_.labels) {
    if (content_of(folder / name) == content) continue;
    has_all = false;
    if (!fs::exists(folder / name)) continue;
    refuse_if_labels_are_shared(folder.parent_path());
    refuse_unless_overwriting(folder, "other labels");
  }
  return has_all;
}

/// Labels cannot be replaced while another representation of the recording has an index into them.
void record::refuse_if_labels_are_shared(const fs::path& folder) const {
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(folder / layout::rvt_tensors_folder, absent)) {
    const fs::path& other = entry.path();
    if (other == plan_.tensors_in(folder) || !fs::exists(other / layout::rvt_index)) continue;
    fail<io_error>(other.string(), " was made with other labels, which it shares; remove it, or ",
                   "choose another output");
  }
}

void record::refuse_unless_overwriting(const fs::path& folder, const message& why) const {
  require_only_own_files(folder);
  if (overwrites_) return;
  fail<io_error>(folder.string(), " holds ", why, "; ", detail::the_option("overwrite"),
                 " replaces them");
}

void record::write(const fs::path& tensors_folder, const outcome& done) const {
  if (identity_of(task_.input) != input_) fail<data_error>("the file changed while it was read");
  json files;
  for (const fs::directory_entry& file : fs::directory_iterator(tensors_folder)) {
    files[file.path().filename().native()] = file.file_size();
  }
  json warnings = json::array();
  for (const message& each : done.warnings) warnings.push_back(each.text);
  const json all{{"densefold", version()},    {"source", task_.input.native()},
                 {"input", input_},           {"parameters", parameters_},
                 {"shape", done.shape},       {"dtype", to_string(done.dtype)},
                 {"files", std::move(files)}, {"num_events", done.num_events},
                 {"warnings", warnings}};
  write_files(tensors_folder, {{layout::record, shown(all, 2) + '\n'}});
}

}  // namespace densefold::preprocess
