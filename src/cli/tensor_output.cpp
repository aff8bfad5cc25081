#include "cli/tensor_output.hpp"

#include "cli/interrupt.hpp"
#include "core/fail.hpp"

namespace densefold::cli {

tensor_output::tensor_output(const std::filesystem::path& npy,
                             std::optional<std::filesystem::path> png, const extents& window_shape,
                             dtype type)
    : window_shape_(window_shape),
      window_bytes_(window_shape.num_elements() * size_of(type)),
      npy_(npy, window_shape, type),
      png_path_(std::move(png)) {
  remove_if_interrupted(npy_.unfinished_path());
}

void tensor_output::expect(std::uint64_t num_windows) {
  npy_.expect(num_windows);
  if (png_path_) png_.emplace(*png_path_, window_shape_, num_windows);
}

void tensor_output::append(const tensor_view& window) {
  npy_.append(window);
  if (png_) png_->append(window);
}

void tensor_output::commit() {
  // The picture has still to be written, and so is the more likely to fail.
  if (png_) png_->commit();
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
