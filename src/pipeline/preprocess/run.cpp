#include <chrono>
#include <deque>
#include <thread>

#include "pipeline/preprocess/worker.hpp"

namespace densefold::preprocess {

void run(const backend_source& backend, const job& whole, std::span<const task> tasks,
         const observer& told) {
  std::deque<const task*> waiting;
  std::uint64_t total_bytes = 0, done_bytes = 0, num_events = 0;
  for (const task& part : tasks) {
    waiting.push_back(&part);
    total_bytes += part.input_bytes;
  }
  const auto tell = [&](const io::progress& within) {
    told.on_progress({done_bytes + within.done_bytes, total_bytes, num_events + within.num_events});
  };

  worker hand(backend, whole, tasks);
  for (std::size_t num_busy = 0; !waiting.empty(); waiting.pop_front()) {
    tell({});
    const task& part = *waiting.front();
    const std::optional<outcome> done = hand.attempt(part, tell);
    if (!done) {
      if (++num_busy >= waiting.size()) std::this_thread::sleep_for(std::chrono::milliseconds(100));
      waiting.push_back(&part);
      continue;
    }
    num_busy = 0;
    if (done->status == status::written || done->status == status::planned) {
      done_bytes += part.input_bytes;
      num_events += done->num_events;
    } else {
      total_bytes -= part.input_bytes;
    }
    told.on_outcome(*done);
  }
}

}  // namespace densefold::preprocess
