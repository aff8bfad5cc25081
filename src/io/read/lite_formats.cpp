// What densefold::io_lite has in place of the formats that need other libraries.

#include "base/errors.hpp"
#include "io/read/formats.hpp"
#include "io/read/tables/number_table.hpp"

namespace densefold::detail {
namespace {

[[noreturn]] void refuse_in_lite(input_file& file) {
  fail<data_error>(file.name(), " is ", format_of(file).what,
                   ", which densefold::io_lite does not read; link densefold::io");
}

}  // namespace

using opened = std::unique_ptr<event_source>;
opened open_aedat4(input_file& file, const io::open_options&) { refuse_in_lite(file); }
opened open_bag(input_file& file, const io::open_options&) { refuse_in_lite(file); }
opened open_compressed(input_file& file, const io::open_options&) { refuse_in_lite(file); }
opened open_hdf5(input_file& file, const io::open_options&) { refuse_in_lite(file); }
opened open_matlab(input_file& file, const io::open_options&) { refuse_in_lite(file); }
opened open_zip(input_file& file, const io::open_options&) { refuse_in_lite(file); }
number_table read_hdf5_table(input_file& input) { refuse_in_lite(input); }

}  // namespace densefold::detail
