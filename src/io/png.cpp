#include <png.h>

#include "core/fail.hpp"
#include "densefold/io/write.hpp"
#include "io/output_file.hpp"
#include "io/picture.hpp"

namespace densefold::io {

void write_png(const std::filesystem::path& path, const tensor& values) {
  using namespace densefold::detail;
  const picture drawn = draw(values);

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

}  // namespace densefold::io
