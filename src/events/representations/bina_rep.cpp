#include "dispatch/dispatcher.hpp"
#include "events/plan/checks.hpp"
#include "events/plan/recipe.hpp"

namespace densefold::detail {
namespace {

void lower_bina_rep(const events::representation& chosen, recipe& what) {
  const auto& options = std::get<events::bina_rep_options>(chosen);
  what.slice_by(slicing_mode::time_bins, options.frames * options.bits);
  what.operation.accumulator = accumulator::count;
  what.operation.output_type = dtype::uint8;
  what.operation.channels = 2;

  what.shape = what.shape_of(options.frames);
  what.finish = {.finisher = finisher::pack_bits,
                 .output_type = dtype::float32,
                 .bits = static_cast<std::uint32_t>(options.bits)};
}

}  // namespace

const descriptor& describe(const events::bina_rep_options&) {
  using O = events::bina_rep_options;
  static constexpr auto parameters =
      parameters_of<O>(member<&O::frames>{{"frames", "--frames", "How many frames", 1, INT32_MAX}},
                       member<&O::bits>{{"bits", "--bits", "Time bins in each frame", 1, 64}});
  static constexpr descriptor described{
      .name = "bina_rep",
      .command = "bina-rep",
      .summary = "Make Bina-Rep frames, (frames, 2, height, width)",
      .notes =
          "A cell has a bit for each bin with an event, the oldest highest, and is scaled to 0 to "
          "1.\n"
          "Example: densefold bina-rep street.raw --frames 2 --bits 8 -o frames.npy",
      .parameters = parameters,
      .conventions = {events::convention::tonic},
      .lower = lower_bina_rep,
      .picture = polarity_planes};
  return described;
}

}  // namespace densefold::detail

void densefold::events::pack_frames_into(context& ctx, const tensor_view& counts, std::int32_t bits,
                                         const mutable_tensor_view& out) {
  using namespace densefold::detail;
  constexpr std::string_view call = "pack_frames";
  dispatcher& dispatch = dispatcher::start_call(ctx);
  validate_range(call, "bits", bits, 1, 64);
  if (counts.shape.rank() == 0 || counts.shape[0] % bits != 0) {
    fail<argument_error>(during(call), "the counts' shape is ", to_string(counts.shape),
                         "; expected a multiple of ", bits, " frames");
  }
  if (counts.dtype == dtype::float16 || !is_float(out.dtype)) {
    fail<argument_error>(during(call), "cannot make ", to_string(out.dtype), " from ",
                         to_string(counts.dtype), "; expected floats from any type but float16");
  }
  const std::uint64_t planes = counts.shape[0] / bits;
  const extents plane = counts.shape.without_first();
  check_output(call, out, stacked(planes, plane), out.dtype);
  if (counts.shape.num_elements() == 0) return;
  check_address(call, "counts'", counts);

  const pack_operation op{.input_type = counts.dtype,
                          .output_type = out.dtype,
                          .planes = planes,
                          .plane_size = counts.shape.num_elements() / counts.shape[0],
                          .bits = static_cast<std::uint32_t>(bits)};
  const buffer source = to_read(counts.data, counts.size_bytes(), counts.memory);
  const buffer target = buffer_of(out);
  dispatch.run(op, {&target, 1}, {{&source, 1}});
}
