#include "cli/tensor_output.hpp"

#include "base/errors.hpp"
#include "cli/interrupt.hpp"

namespace densefold::cli {

extents batch_size::shape_with(const extents& window_shape) const {
  std::vector sizes{static_cast<std::int64_t>(num_recordings),
                    static_cast<std::int64_t>(most_windows)};
  sizes.insert(sizes.end(), window_shape.begin(), window_shape.end());
  return extents(sizes);
}

tensor_output::tensor_output(const std::filesystem::path& npy, const extents& window_shape,
                             dtype type)
    : window_bytes_(window_shape.num_elements() * size_of(type)), npy_(npy, window_shape, type) {
  remove_if_interrupted(npy_.unfinished_path());
}

tensor_output::tensor_output(const std::filesystem::path& npy, const extents& window_shape,
                             dtype type, const batch_size& batch, const output_limits& limits)
    : tensor_output(npy, batch.shape_with(window_shape).without_first(), type) {
  check(batch.num_recordings, true, {batch.num_recordings, limits.max_bytes});
  npy_.expect(batch.num_recordings);
  window_bytes_ /= batch.most_windows;
  padded_ = {nullptr, batch.shape_with(window_shape).without_first(), type};
}

void tensor_output::expect(std::uint64_t num_windows, const output_limits& limits) {
  check(num_windows, true, limits);
  if (!padded_) npy_.expect(num_windows);
  if (picture_) picture_->expect(num_windows);
}

void tensor_output::append(const tensor_view& window) {
  if (picture_) picture_->append(window);
  if (!padded_) return npy_.append(window);
  const auto* first = static_cast<const std::byte*>(window.data);
  gathered_.insert(gathered_.end(), first, first + window.size_bytes());
}

void tensor_output::end_recording() {
  if (!padded_) return;
  if (gathered_.size() > padded_->size_bytes())
    throw data_error("it has grown since it was counted");
  gathered_.resize(padded_->size_bytes());
  padded_->data = gathered_.data();
  npy_.append(*padded_);
  gathered_.clear();
}

void tensor_output::commit() {
  // The picture has still to be written, and so is the more likely to fail.
  if (picture_) picture_->commit();
  npy_.commit();
}

void tensor_output::check(std::uint64_t num_windows, bool is_exact,
                          const output_limits& limits) const {
  const char* const at_least = is_exact ? "" : "at least ";
  if (num_windows > limits.max_windows) {
    detail::fail<limit_error>("there would be ", at_least, num_windows,
                              " windows or bins, past the limit of ", limits.max_windows,
                              "; ask for fewer, or raise --max-windows");
  }
  if (num_windows > limits.max_bytes / window_bytes_) {
    detail::fail<limit_error>("the output would take ", at_least,
                              static_cast<double>(num_windows) * static_cast<double>(window_bytes_),
                              " bytes, past the limit of ", limits.max_bytes,
                              "; ask for less, or raise --max-output");
  }
}

}  // namespace densefold::cli
