#pragma once

#include <memory>

#include "densefold/io/reader.hpp"
#include "io/event_source.hpp"
#include "io/formats/prophesee_header.hpp"
#include "io/input_file.hpp"

// Each of these reads a header, and returns the source of what follows. The file must outlive it.
namespace densefold::detail {

/// For a file at its start, in any format.
std::unique_ptr<event_source> open_by_content(input_file& file, const io::open_options& options);

std::unique_ptr<event_source> open_aedat2(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_aedat3(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_aedat4(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_atis_bin(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_event_stream(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_hdf5(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_npy(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_npz(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_text(input_file& file, const io::open_options& options);

// Prophesee's formats are told apart by their header, so they start after it.
std::unique_ptr<event_source> open_dat(input_file& file, const prophesee_header& header);
std::unique_ptr<event_source> open_evt21(input_file& file, const prophesee_header& header);
std::unique_ptr<event_source> open_raw(input_file& file, const prophesee_header& header);

}  // namespace densefold::detail
