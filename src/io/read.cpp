#include "densefold/io/read.hpp"

#include <new>

#include "core/fail.hpp"
#include "io/event_keeper.hpp"
#include "io/reader_state.hpp"

namespace densefold::io {

recording read(reader& file, const read_options& options) try {
  detail::event_keeper kept(options);
  kept.take_records(file.state_->source_for(reader::state::block_kind::events),
                    file.state_->options.threads);
  // The file's size says nothing of how many events a slice has.
  const std::uint64_t total =
      options.start_us || options.end_us ? 0 : file.size_bytes().value_or(0);
  for (auto block = file.next_events(kept.triggers()); block.size > 0;
       block = file.next_events(kept.triggers())) {
    kept.take(block, file.position_bytes(), total);
  }
  return std::move(kept).finish(detail::facts_of(file));
} catch (const std::bad_alloc&) {
  detail::fail_for_want_of_memory();
}

recording read(const std::filesystem::path& path, const open_options& options) {
  reader file(path, options);
  try {
    return read(file);
  } catch (const limit_error& refusal) {
    detail::fail<limit_error>(path.string(), ": ", refusal.what());
  }
}

}  // namespace densefold::io
