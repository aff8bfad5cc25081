#include "cli/output_path.hpp"
#include "cli/tensor_job.hpp"
#include "densefold/io/array.hpp"

namespace densefold::cli {
namespace {

struct voxel {
  tensor_job job;
  events::voxel_options options;
  extents map_shape;
  std::vector<float> map;

  std::vector<flag_group> flags() {
    std::vector<flag> own = own_flags(options);
    own.push_back({"--rectify", "PATH", rectify_help, [this](auto text) { read_map(text); }});
    return job.flags_with(std::move(own), float_types);
  }

  void run() const {
    job.run(options, [this](events::representation& what, events::sensor_size size) {
      if (map_shape.rank() == 0) return;
      require_shape("--rectify", map_shape, {size.height, size.width, 2});
      std::get<events::voxel_options>(what).rectify_map = map;
    });
  }

  void read_map(std::string_view path) {
    const io::array file = io::read_array(guarded_input(path));
    map_shape = file.shape;
    map.assign(file.values.begin(), file.values.end());
  }
};

}  // namespace

std::vector<flag> own_flags(events::voxel_options& options) {
  return {bins_flag(options.bins, required),
          {"--normalize", "", "Give the cells that are not 0 a mean of 0 and a deviation of 1",
           [&options](auto) { options.normalize = true; }}};
}

command voxel_command() {
  return make_command<voxel>(
      "voxel", "Make a voxel grid, (bins, height, width)",
      "Each event adds +1 (ON) or -1 (OFF), shared linearly between the two nearest bins.\n"
      "Example: densefold voxel street.raw --bins 5 -o grid.npy --png grid.png");
}

}  // namespace densefold::cli
