#include "io/read/tables/record_loader.hpp"

#include <algorithm>
#include <atomic>

#include "io/read/block_source.hpp"
#include "io/threads.hpp"

namespace densefold::detail {
namespace {

constexpr std::size_t num_event_fields = 4;

void resize_field(events::table& events, std::size_t field, std::size_t size) {
  if (field == t_field) events.t.resize(size);
  if (field == x_field) events.x.resize(size);
  if (field == y_field) events.y.resize(size);
  if (field == p_field) events.p.resize(size);
}

}  // namespace

// Resizing a vector zeroes it, and those page faults cost as much as the conversion. So in each
// round some tasks grow the columns for the next round, while the others fill them.
void load_records(const stored_records& records, unsigned threads,
                  const std::function<void()>& on_round, events::table& events) {
  constexpr std::size_t round_rows = std::size_t{1} << 19;
  constexpr unsigned most_threads = 4;  // More would only wait for the resizing of t.
  const std::size_t record_bytes = records.format.record_bytes;
  if (records.count < round_rows || record_bytes > input_file::block_bytes) return;
  worker_team workers(std::min(thread_count(threads), most_threads));
  if (workers.size() == 1) return;

  const std::size_t piece_rows = input_file::block_bytes / record_bytes;
  std::vector<std::vector<char>> scratch(workers.size(),
                                         std::vector<char>(input_file::block_bytes));
  event_block out;
  const auto load_piece = [&](std::size_t row, std::size_t count, std::vector<char>& room) {
    const std::span bytes(room.data(), count * record_bytes);
    return records.file->read_at(records.offset + row * record_bytes, bytes) == bytes.size() &&
           try_convert_records({bytes.data(), bytes.size()}, records.format, out.from(row));
  };

  std::size_t loaded = 0;
  while (loaded < records.count) {
    const std::size_t end = events.size();
    const std::size_t num_pieces = (end - loaded + piece_rows - 1) / piece_rows;
    out = {events.t.data(), events.x.data(), events.y.data(), events.p.data()};
    std::atomic<bool> has_bad_value = false;
    workers.run(num_event_fields + num_pieces, [&](std::size_t task, std::size_t worker) {
      if (task < num_event_fields) {
        return resize_field(events, task, std::min(end + round_rows, records.count));
      }
      const std::size_t row = loaded + (task - num_event_fields) * piece_rows;
      if (!load_piece(row, std::min(piece_rows, end - row), scratch[worker])) has_bad_value = true;
    });
    if (has_bad_value) break;
    loaded = end;
    if (on_round) on_round();
  }
  for (std::size_t field = 0; field < num_event_fields; ++field) {
    resize_field(events, field, loaded);
  }
}

}  // namespace densefold::detail
