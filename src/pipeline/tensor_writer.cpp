#include "base/text.hpp"
#include "densefold/io/window_reader.hpp"
#include "densefold/io/write.hpp"
#include "events/stream/stream_driver.hpp"
#include "io/write/hdf5_output.hpp"

namespace densefold::io {

struct tensor_writer::state {
  extents shape;
  dtype type;
  // Only one of these two is set.
  std::unique_ptr<npy_writer> npy{};
  std::unique_ptr<detail::hdf5_output> hdf5{};
};

tensor_writer::tensor_writer(const std::filesystem::path& path, const window_reader& source,
                             const tensor_writer_options& options)
    : state_(std::make_unique<state>(state{
          options.item_shape.value_or(source.stream().window_shape()), source.stream().dtype()})) {
  auto& [shape, type, npy, hdf5] = *state_;
  const std::string name = detail::lower_case(path.native());
  const bool is_named_hdf5 = name.ends_with(".h5") || name.ends_with(".hdf5");
  if (options.format ? options.format == tensor_format::npy : !is_named_hdf5) {
    npy = std::make_unique<npy_writer>(path, shape, type);
    return;
  }
  const detail::stream_driver& plan = detail::stream_access::driver(source.stream());
  hdf5 = std::make_unique<detail::hdf5_output>(
      path, options.threads != 0 ? options.threads : plan.num_threads());
  // Shuffling leaves single bytes as they are. RVT's own files have it on, so ours do too.
  hdf5->add_array({.path = "data",
                   .type = type,
                   .item_shape = {shape.begin(), shape.end()},
                   .shuffles = plan.what().kind->is_dense || size_of(type) == 1,
                   .block_bytes = 128 << 10});
}

tensor_writer::~tensor_writer() = default;

bool tensor_writer::needs_count() const { return state_->npy && state_->npy->needs_count(); }

void tensor_writer::expect(std::uint64_t num_windows) {
  if (state_->npy) state_->npy->expect(num_windows);
}

void tensor_writer::append(const events::window& next) {
  const tensor_view values = next.values;
  if (values.memory == memory_kind::device || values.shape != state_->shape ||
      values.dtype != state_->type) {
    detail::fail<argument_error>("tensor_writer: expected ", to_string(state_->type), " ",
                                 to_string(state_->shape), " on the host, not ",
                                 to_string(values.dtype), " ", to_string(values.shape), " in ",
                                 to_string(values.memory), " memory");
  }
  if (state_->npy) return state_->npy->append(values);
  state_->hdf5->append(0, {static_cast<const std::byte*>(values.data), values.size_bytes()});
}

void tensor_writer::commit() { state_->npy ? state_->npy->commit() : state_->hdf5->commit(); }

const std::filesystem::path& tensor_writer::unfinished_path() const {
  return state_->npy ? state_->npy->unfinished_path() : state_->hdf5->unfinished_path();
}

}  // namespace densefold::io
