// Pipes frames to ffmpeg. Its standard output is the unfinished file, so it never sees the file's
// name, and leaves nothing behind however it ends.

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string>

#include "base/errors.hpp"
#include "base/file_descriptor.hpp"
#include "cli/terminal.hpp"
#include "cli/video/encoder.hpp"
#include "io/write/output_file.hpp"

namespace densefold::cli {
namespace {

std::vector<std::string> ffmpeg_arguments(int fps, bool can_seek) {
  std::vector<std::string> words{"ffmpeg", "-loglevel", "error", "-y"};
  const auto add = [&](std::initializer_list<std::string> more) {
    words.insert(words.end(), more);
  };
  add({"-f", "image2pipe", "-c:v", "ppm", "-framerate", std::to_string(fps), "-i", "pipe:0"});
  // Players want yuv420p, which needs even sides.
  add({"-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-pix_fmt", "yuv420p"});
  // The codec is ffmpeg's choice: H.264 if it has that, or else MPEG-4, which this keeps sharp.
  add({"-q:v", "3", "-f", "mp4", "-movflags"});
  can_seek ? add({"+faststart", "file:/dev/stdout"}) : add({"frag_keyframe+empty_moov", "pipe:1"});
  return words;
}

class mp4_encoder final : public video_encoder {
 public:
  mp4_encoder(const std::filesystem::path& path, int fps)
      : file_(path), log_(::memfd_create("ffmpeg", MFD_CLOEXEC)) {
    remove_if_interrupted(file_.temporary_path());
    file_.allow_signals();
    std::array<int, 2> ends{};
    if (!log_.is_open() || ::pipe2(ends.data(), O_CLOEXEC) != 0) fail_to_start(errno);
    const detail::file_descriptor read_end(ends[0]);
    frames_ = detail::file_descriptor(ends[1]);
    start(ffmpeg_arguments(fps, !file_.is_in_place()), read_end.number());
    std::signal(SIGPIPE, SIG_IGN);  // So that an ffmpeg that has ended is an error, not a crash.
  }

  ~mp4_encoder() override {
    if (child_ == 0) return;
    ::kill(child_, SIGKILL);
    wait_for_child();
  }

  void append(const detail::picture& frame) override {
    const std::string header = detail::concat("P6\n", frame.width, " ", frame.height, "\n255\n");
    const std::string_view pixels(reinterpret_cast<const char*>(frame.pixels.data()),
                                  frame.pixels.size() * sizeof(detail::picture::rgb));
    if (!detail::write_all(frames_.number(), header) ||
        !detail::write_all(frames_.number(), pixels)) {
      fail_with(wait_for_child());
    }
  }

  void commit() override {
    if (const int status = wait_for_child(); status != 0) fail_with(status);
    file_.commit();
  }

 private:
  void start(std::vector<std::string> words, int input) {
    std::vector<char*> arguments(words.size() + 1);
    for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
    // An ignored SIGCHLD, which a parent can pass on, would discard the exit status.
    std::signal(SIGCHLD, SIG_DFL);
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    ::posix_spawn_file_actions_adddup2(&actions, file_.descriptor(), STDOUT_FILENO);
    ::posix_spawn_file_actions_adddup2(&actions, log_.number(), STDERR_FILENO);
    const int code =
        ::posix_spawnp(&child_, "ffmpeg", &actions, nullptr, arguments.data(), environ);
    ::posix_spawn_file_actions_destroy(&actions);
    if (code != 0) fail_to_start(code);
  }

  /// Ends the frames, and returns the status of `waitpid`.
  int wait_for_child() {
    frames_ = {};
    int status = -1;
    while (::waitpid(child_, &status, 0) < 0 && errno == EINTR) {
    }
    child_ = 0;
    return status;
  }

  [[noreturn]] static void fail_to_start(int code) {
    if (code != ENOENT) detail::fail<io_error>("cannot run ffmpeg: ", detail::system_message(code));
    throw io_error("MP4 needs ffmpeg, which is not on PATH; install it, or write a .gif");
  }

  [[noreturn]] void fail_with(int status) const {
    std::string said(500, '\0');
    said.resize(std::max<ssize_t>(::pread(log_.number(), said.data(), said.size(), 0), 0));
    while (said.ends_with('\n')) said.pop_back();
    std::ranges::replace(said, '\n', ' ');
    detail::fail<io_error>("cannot write ", file_.path().string(), ": ffmpeg ended with ",
                           WIFSIGNALED(status) ? "signal " : "status ",
                           WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status),
                           said.empty() ? "" : ": ", said);
  }

  detail::output_file file_;
  detail::file_descriptor log_;  ///< What ffmpeg prints.
  detail::file_descriptor frames_;
  pid_t child_ = 0;
};

}  // namespace

std::unique_ptr<video_encoder> open_mp4(const std::filesystem::path& path, int fps) {
  return std::make_unique<mp4_encoder>(path, fps);
}

}  // namespace densefold::cli
