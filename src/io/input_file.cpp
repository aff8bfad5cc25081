#include "io/input_file.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <cstring>

#include "core/fail.hpp"
#include "densefold/error.hpp"

namespace densefold::detail {

input_file::input_file(const std::filesystem::path& path)
    : name_(path.string()), buffer_(block_bytes), file_(std::fopen(path.c_str(), "rbe")) {
  struct stat status{};
  if (!file_ || ::fstat(::fileno(file_.get()), &status) != 0) fail_to_read();
  if (S_ISDIR(status.st_mode)) fail<io_error>(name_, " is a folder; name a recording inside it");
  if (S_ISREG(status.st_mode)) size_bytes_ = status.st_size;
}

std::string_view input_file::peek(std::size_t wanted) {
  if (end_ - begin_ < wanted && std::feof(file_.get()) == 0) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= begin_;
    begin_ = 0;
    do {
      std::clearerr(file_.get());
      end_ += std::fread(buffer_.data() + end_, 1, buffer_.size() - end_, file_.get());
    } while (std::ferror(file_.get()) != 0 && errno == EINTR);
    if (std::ferror(file_.get()) != 0) fail_to_read();
  }
  return {buffer_.data() + begin_, end_ - begin_};
}

void input_file::fail_to_read() const {
  fail<io_error>("cannot read ", name_, ": ", std::generic_category().message(errno));
}

}  // namespace densefold::detail
