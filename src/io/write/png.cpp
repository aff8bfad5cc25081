#include <png.h>

#include <utility>

#include "base/errors.hpp"
#include "base/tensor.hpp"
#include "densefold/io/write.hpp"
#include "io/write/output_file.hpp"
#include "io/write/painter.hpp"

namespace densefold::detail {

std::string encode_png(const picture& drawn) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(drawn.width);
  image.height = static_cast<png_uint_32>(drawn.height);
  image.format = PNG_FORMAT_RGB;
  image.flags = PNG_IMAGE_FLAG_FAST;  // Row filters only spread sparse pixels out.
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string encoded(size, '\0');
  if (png_image_write_to_memory(&image, encoded.data(), &size, 0, drawn.pixels.data(), 0,
                                nullptr) == 0) {
    fail<io_error>("cannot encode a PNG: ", std::string(image.message));
  }
  encoded.resize(size);
  return encoded;
}

void write_picture(const std::filesystem::path& path, const picture& drawn) {
  const std::string encoded = encode_png(drawn);
  output_file file(path);
  file.write(encoded);
  file.commit();
}

}  // namespace densefold::detail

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

void png_writer::commit() { write_picture(state_->path, state_->slices.finish()); }

void write_png(const std::filesystem::path& path, const tensor_view& values) {
  const extents& shape = values.shape;
  png_writer writer(path, shape.without_first(), shape[0]);
  for (std::int64_t k = 0; k < shape[0]; ++k) writer.append(detail::item_of(values, k));
  writer.commit();
}

}  // namespace densefold::io
