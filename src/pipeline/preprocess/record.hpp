#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "pipeline/preprocess/job_json.hpp"
#include "pipeline/preprocess/plan.hpp"

namespace densefold::preprocess {

/// densefold.json, beside a recording's tensors: what they were made from, and how. It tells a
/// later run whether they are finished, and whether they are its own.
class record {
 public:
  /// The record of the tensors that are about to be made.
  record(const job& whole, const task& part, const plan& wanted);

  /// Whether the recording's folder already has all results. If so, `done` is filled in. Throws
  /// `io_error` if something is in the way that the job may not overwrite.
  bool is_finished(outcome& done) const;

  /// Writes the record, after all other files. Throws `data_error` if the input has changed.
  void write(const std::filesystem::path& tensors_folder, const outcome& done) const;

 private:
  bool has_own_tensors(const std::filesystem::path& folder, outcome& done) const;
  bool has_own_labels(const std::filesystem::path& folder) const;
  void refuse_if_labels_are_shared(const std::filesystem::path& folder) const;
  void refuse_unless_overwriting(const std::filesystem::path& folder, const message& why) const;

  const task& task_;
  const plan& plan_;
  bool overwrites_;
  json input_;
  json parameters_;
};

}  // namespace densefold::preprocess
