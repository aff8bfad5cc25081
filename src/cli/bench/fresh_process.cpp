#include "cli/bench/fresh_process.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <memory>
#include <new>

#include "base/errors.hpp"
#include "cli/bench/fixed_text.hpp"
#include "cli/messages.hpp"

namespace densefold::cli::bench {
namespace {

/// What the child leaves in shared memory, before the result.
struct child_note {
  enum class ending : std::uint8_t { none, success, bad_usage, failure };

  ending how = ending::none;
  fixed_text message{};
};

child_note attempt(const std::function<void()>& fill) noexcept {
  using enum child_note::ending;
  try {
    fill();
    return {success};
  } catch (const argument_error& wrong) {
    return {bad_usage, fixed_text(worded(wrong.message()))};
  } catch (const std::bad_alloc&) {
    return {failure, fixed_text("out of memory")};
  } catch (const std::exception& failed) {
    return {failure, fixed_text(worded(detail::message_of(failed)))};
  }
}

[[noreturn]] void fail_to_start() {
  detail::fail<error>("cannot start a process: ", std::strerror(errno));
}

}  // namespace

void fill_in_child(std::span<std::byte> result, const std::function<void()>& fill) {
  const std::size_t size = sizeof(child_note) + result.size();
  void* const shared =
      ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) fail_to_start();
  const std::shared_ptr<child_note> note(new (shared) child_note,
                                         [size](child_note* first) { ::munmap(first, size); });
  std::byte* const shared_result = static_cast<std::byte*>(shared) + sizeof(child_note);

  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) fail_to_start();
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != parent) ::_exit(1);
    const child_note ended = attempt(fill);
    std::ranges::copy(result, shared_result);
    *note = ended;
    ::_exit(0);
  }

  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  switch (note->how) {
    case child_note::ending::success:
      std::copy_n(shared_result, result.size(), result.begin());
      return;
    case child_note::ending::bad_usage: throw argument_error(note->message.str());
    case child_note::ending::failure: throw error(note->message.str());
    case child_note::ending::none:
      detail::fail<error>(
          "its process ended early",
          WIFSIGNALED(status) ? detail::concat(": ", ::strsignal(WTERMSIG(status))) : "");
  }
}

}  // namespace densefold::cli::bench
