#include <png.h>

#include "base/errors.hpp"
#include "base/tensor.hpp"
#include "densefold/io/write.hpp"
#include "io/write/output_file.hpp"
#include "io/write/picture.hpp"

namespace densefold::io {

using namespace densefold::detail;

struct png_writer::state {
  std::filesystem::path path;
  painter slices;
};

png_writer::png_writer(std::filesystem::path path, const extents& slice_shape,
                       std::uint64_t num_slices)
    : state_(std::make_unique<state>(state{std::move(path), {slice_shape, num_slices}})) {}
png_writer::png_writer(png_writer&&) noexcept = default;
png_writer& png_writer::operator=(png_writer&&) noexcept = default;
png_writer::~png_writer() = default;

void png_writer::append(const tensor_view& slice) { state_->slices.add(slice); }

void png_writer::commit() {
  const std::filesystem::path& path = state_->path;
  const picture drawn = state_->slices.finish();

  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(drawn.width);
  image.height = static_cast<png_uint_32>(drawn.height);
  image.format = PNG_FORMAT_RGB;
  image.flags = PNG_IMAGE_FLAG_FAST;  // Row filters only spread sparse pixels out.
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::vector<std::byte> encoded(size);
  if (png_image_write_to_memory(&image, encoded.data(), &size, 0, drawn.pixels.data(), 0,
                                nullptr) == 0) {
    fail<io_error>("cannot encode ", path.string(), ": ", std::string(image.message));
  }

  output_file file(path);
  file.write(encoded.data(), size);
  file.commit();
}

void write_png(const std::filesystem::path& path, const tensor_view& values) {
  const extents& shape = values.shape;
  png_writer writer(path, shape.without_first(), shape[0]);
  for (std::int64_t k = 0; k < shape[0]; ++k) writer.append(detail::item_of(values, k));
  writer.commit();
}

}  // namespace densefold::io
