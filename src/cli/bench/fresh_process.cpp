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
struct child_status {
  enum class ending : std::uint8_t { none, success, bad_usage, failure };

  ending how = ending::none;
  fixed_text message{};
};

child_status attempt(const std::function<void()>& fill) noexcept {
  using enum child_status::ending;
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
  const std::size_t size = sizeof(child_status) + result.size();
  void* const shared =
      ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) fail_to_start();
  const std::shared_ptr<child_status> outcome(
      new (shared) child_status, [size](child_status* first) { ::munmap(first, size); });
  std::byte* const shared_result = static_cast<std::byte*>(shared) + sizeof(child_status);

  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) fail_to_start();
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != parent) ::_exit(1);
    const child_status ended = attempt(fill);
    std::ranges::copy(result, shared_result);
    *outcome = ended;
    ::_exit(0);
  }

  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  switch (outcome->how) {
    case child_status::ending::success:
      std::copy_n(shared_result, result.size(), result.begin());
      return;
    case child_status::ending::bad_usage: throw argument_error(outcome->message.str());
    case child_status::ending::failure: throw error(outcome->message.str());
    case child_status::ending::none:
      detail::fail<error>(
          "its process ended early",
          WIFSIGNALED(status) ? detail::concat(": ", ::strsignal(WTERMSIG(status))) : "");
  }
}

}  // namespace densefold::cli::bench
