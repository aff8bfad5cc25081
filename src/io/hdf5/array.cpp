#include "core/fail.hpp"
#include "io/arrays.hpp"
#include "io/hdf5/dataset.hpp"

namespace densefold::detail {

io::array read_hdf5_array(input_file& input) {
  if (!input.size_bytes()) input.copy_to_file();
  const hdf5_file file(input);
  const hdf5_lock lock;
  const hdf5_node root(file);
  const std::vector<std::string> names = root.names();
  const std::optional<hdf5_node> only = names.size() == 1 ? root.find(names[0]) : std::nullopt;
  if (!only || !only->is_dataset()) {
    fail<data_error>(input.name(), " must hold one dataset and nothing else");
  }
  if (file.is_cut()) fail<data_error>(input.name(), " was cut short");
  const hdf5_dataset dataset(*only);
  dataset.require_readable();
  const extents shape = array_shape(input, {dataset.shape.begin(), dataset.shape.end()});
  io::array result{shape, std::vector<double>(shape.num_elements())};
  file.check(
      H5Dread(only->id(), H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, result.values.data()));
  return result;
}

}  // namespace densefold::detail
