#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "pipeline/preprocess/job.hpp"

namespace densefold::preprocess {

/// The contents of small files, by file name.
using small_files = std::map<std::string_view, std::string>;

/// What is to be made of one recording, and where it goes.
struct plan {
  /// Where tensors, their times and their record go, given the recording's folder.
  std::filesystem::path tensors_in(const std::filesystem::path& folder) const {
    return subfolder.empty() ? folder : folder / subfolder;
  }

  owned_representation tensor;
  std::filesystem::path subfolder{};
  std::string_view data_name{};
  small_files beside_tensors{};
  small_files labels{};  ///< RVT's, in a folder that a recording's representations share.
  /// The times of the first and the last label.
  std::optional<interval> labelled{};
  std::string why_left_out{};
  std::vector<message> warnings{};
};

/// Reads the files that go with the recording. `file` is at its start, before and after.
plan plan_for(const job& whole, const task& part, io::reader& file, std::uint64_t max_windows);

/// Completes a plan for RVT's data loader.
void lay_out_for_rvt(plan& made, const job& whole, const task& part, io::reader& file,
                     std::uint64_t max_windows);

/// The time of the first event, or 0 if there is none. `file` is at its start, before and after.
std::int64_t first_time_us(io::reader& file);

/// A .npy file of int64, whose items have this shape.
std::string npy_of(std::span<const std::int64_t> values, const extents& item_shape = {});

}  // namespace densefold::preprocess
