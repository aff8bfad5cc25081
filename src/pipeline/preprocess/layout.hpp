#pragma once

#include <string_view>

// The names in a recording's output folder, and beside its input.
namespace densefold::preprocess::layout {

inline constexpr std::string_view record = "densefold.json";
inline constexpr std::string_view hdf5_data = "data.h5";
inline constexpr std::string_view npy_data = "data.npy";
inline constexpr std::string_view timestamps = "timestamps_us.npy";
inline constexpr std::string_view windows = "windows.npy";
inline constexpr std::string_view labels = "labels.npy";
inline constexpr std::string_view label_offsets = "label_offsets.npy";

inline constexpr std::string_view rvt_tensors_folder = "event_representations_v2";
inline constexpr std::string_view rvt_data = "event_representations.h5";
inline constexpr std::string_view rvt_halved_data = "event_representations_ds2_nearest.h5";
inline constexpr std::string_view rvt_index = "objframe_idx_2_repr_idx.npy";
inline constexpr std::string_view rvt_labels_folder = "labels_v2";
inline constexpr std::string_view rvt_labels = "labels.npz";

/// Overwriting removes a folder only if it holds nothing else.
inline constexpr std::string_view own_files[] = {record,     hdf5_data, npy_data,        timestamps,
                                                 windows,    rvt_data,  rvt_halved_data, rvt_index,
                                                 rvt_labels, labels,    label_offsets};

inline constexpr std::string_view boxes_suffix = "_bbox.npy";
inline constexpr std::string_view dsec_map = "rectify_map.h5";

}  // namespace densefold::preprocess::layout
