#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/errors.hpp"
#include "cli/terminal.hpp"
#include "cli/video/encoder.hpp"
#include "io/write/output_file.hpp"

namespace densefold::cli {
namespace {

using detail::picture;

/// Finds the nearest colour of a palette, and remembers it for all that share six bits a channel.
class colour_matcher {
 public:
  explicit colour_matcher(std::vector<picture::rgb> palette) : palette_(std::move(palette)) {}

  const std::vector<picture::rgb>& palette() const { return palette_; }

  GifPixelType index_of(picture::rgb colour) {
    std::int16_t& known = known_[colour[0] >> 2 << 12 | colour[1] >> 2 << 6 | colour[2] >> 2];
    if (known < 0) known = nearest(colour);
    return static_cast<GifPixelType>(known);
  }

 private:
  std::int16_t nearest(picture::rgb colour) const {
    const auto distance = [&](picture::rgb other) {
      const auto square = [&](std::size_t i) {
        const int difference = (colour[i] >> 2) - (other[i] >> 2);
        return difference * difference;
      };
      return square(0) + square(1) + square(2);
    };
    return static_cast<std::int16_t>(std::ranges::min_element(palette_, {}, distance) -
                                     palette_.begin());
  }

  std::vector<picture::rgb> palette_;
  std::vector<std::int16_t> known_ = std::vector<std::int16_t>(1 << 18, -1);
};

class gif_encoder final : public video_encoder {
 public:
  gif_encoder(const std::filesystem::path& path, int fps, std::vector<picture::rgb> palette)
      : file_(path), fps_(fps), colours_(std::move(palette)) {
    remove_if_interrupted(file_.temporary_path());
    file_.allow_signals();
    gif_.reset(EGifOpen(&pending_, keep_bytes, nullptr));
    if (!gif_) throw std::bad_alloc();
  }

  void append(const picture& frame) override {
    const auto width = static_cast<int>(frame.width);
    const auto height = static_cast<int>(frame.height);
    if (num_frames_ == 0) begin(width, height);

    // Delays are whole hundredths of a second. They vary so that their sum does not drift.
    const auto start_of = [&](std::uint64_t number) { return (100 * number + fps_ / 2) / fps_; };
    const auto delay = static_cast<int>(start_of(num_frames_ + 1) - start_of(num_frames_));
    const GraphicsControlBlock control{DISPOSE_DO_NOT, false, delay, NO_TRANSPARENT_COLOR};
    std::array<GifByteType, 4> packed{};
    EGifGCBToExtension(&control, packed.data());
    check(EGifPutExtension(gif_.get(), GRAPHICS_EXT_FUNC_CODE, packed.size(), packed.data()));

    check(EGifPutImageDesc(gif_.get(), 0, 0, width, height, false, nullptr));
    std::vector<GifPixelType> row(frame.width);
    for (std::size_t y = 0; y < frame.height; ++y) {
      for (std::size_t x = 0; x < frame.width; ++x) {
        row[x] = colours_.index_of(frame.pixels[y * frame.width + x]);
      }
      check(EGifPutLine(gif_.get(), row.data(), width));
    }
    ++num_frames_;
    write_pending();
  }

  void commit() override {
    gif_.reset();  // This adds the file's last byte.
    write_pending();
    file_.commit();
  }

 private:
  struct closer {
    void operator()(GifFileType* gif) const { EGifCloseFile(gif, nullptr); }
  };

  /// No exception may pass through the library, so the file is written outside its calls.
  static int keep_bytes(GifFileType* gif, const GifByteType* bytes, int size) noexcept {
    try {
      static_cast<std::string*>(gif->UserData)->append(reinterpret_cast<const char*>(bytes), size);
      return size;
    } catch (const std::bad_alloc&) {
      return 0;
    }
  }

  void begin(int width, int height) {
    std::array<GifColorType, 256> entries{};
    std::ranges::transform(colours_.palette(), entries.begin(), [](picture::rgb each) {
      return GifColorType{each[0], each[1], each[2]};
    });
    const ColorMapObject map{entries.size(), 8, false, entries.data()};
    EGifSetGifVersion(gif_.get(), true);
    check(EGifPutScreenDesc(gif_.get(), width, height, 8, 0, &map));

    constexpr std::string_view looping = "NETSCAPE2.0";
    constexpr std::array<GifByteType, 3> for_ever{1, 0, 0};
    check(EGifPutExtensionLeader(gif_.get(), APPLICATION_EXT_FUNC_CODE));
    check(EGifPutExtensionBlock(gif_.get(), looping.size(), looping.data()));
    check(EGifPutExtensionBlock(gif_.get(), for_ever.size(), for_ever.data()));
    check(EGifPutExtensionTrailer(gif_.get()));
  }

  void check(int status) const {
    if (status == GIF_OK) return;
    const char* const cause = GifErrorString(gif_->Error);
    detail::fail<io_error>("cannot encode ", file_.path().string(), ": ",
                           cause != nullptr ? cause : "out of memory");
  }

  void write_pending() {
    file_.write(pending_);
    pending_.clear();
  }

  detail::output_file file_;
  std::uint64_t fps_;
  colour_matcher colours_;
  std::uint64_t num_frames_ = 0;
  std::string pending_;
  std::unique_ptr<GifFileType, closer> gif_;  ///< After `pending_`, to which closing it writes.
};

}  // namespace

std::unique_ptr<video_encoder> open_gif(const std::filesystem::path& path, int fps,
                                        std::vector<picture::rgb> palette) {
  return std::make_unique<gif_encoder>(path, fps, std::move(palette));
}

}  // namespace densefold::cli
