#include "densefold/io/read.hpp"

#include <sys/mman.h>

#include <new>

#include "core/fail.hpp"
#include "densefold/events/options.hpp"

namespace densefold::io {
namespace {

/// Fresh memory costs more than decoding does, and least when it comes in huge pages.
template <class T>
void reserve_in_huge_pages(std::vector<T>& values, std::size_t capacity) {
  constexpr std::uintptr_t huge_page_bytes = std::uintptr_t{2} << 20;
  std::vector<T> larger;
  larger.reserve(capacity);
  auto* first = reinterpret_cast<std::byte*>(larger.data());
  const std::size_t to_boundary = -reinterpret_cast<std::uintptr_t>(first) % huge_page_bytes;
  if (const std::size_t size_bytes = capacity * sizeof(T); size_bytes > to_boundary) {
    const std::size_t whole_pages = (size_bytes - to_boundary) / huge_page_bytes;
    ::madvise(first + to_boundary, whole_pages * huge_page_bytes, MADV_HUGEPAGE);
  }
  larger.assign(values.begin(), values.end());
  values.swap(larger);
}

/// Room for a file as dense as its start, so that the columns seldom have to move.
std::size_t capacity_for(std::size_t count, const reader& file) {
  const double share = static_cast<double>(file.position_bytes()) /
                       static_cast<double>(file.size_bytes().value_or(0));
  const double growth = share <= 1 ? 1.25 / share : 2;  // A pipe has no size, and a file may grow.
  return static_cast<std::size_t>(growth * static_cast<double>(count));
}

template <class T>
void append(std::vector<T>& values, const events::column& more, std::size_t count,
            const reader& file) {
  const std::size_t size = values.size() + count;
  if (size > values.capacity()) reserve_in_huge_pages(values, capacity_for(size, file));
  const auto* first = static_cast<const T*>(more.data);
  values.insert(values.end(), first, first + count);
}

void append_all(events::table& events, const events::view& block, const reader& file) {
  append(events.t, block.t, block.size, file);
  append(events.x, block.x, block.size, file);
  append(events.y, block.y, block.size, file);
  append(events.p, block.p, block.size, file);
}

/// Returns whether later blocks may have more.
bool append_within(events::table& events, const events::view& block, const read_options& options) {
  const std::int64_t start_us = options.start_us.value_or(INT64_MIN);
  const std::int64_t end_us = options.end_us.value_or(INT64_MAX);
  const auto* t = static_cast<const std::int64_t*>(block.t.data);
  const auto* x = static_cast<const std::uint16_t*>(block.x.data);
  const auto* y = static_cast<const std::uint16_t*>(block.y.data);
  const auto* p = static_cast<const std::int8_t*>(block.p.data);
  for (std::size_t i = 0; i < block.size; ++i) {
    if (t[i] >= start_us && t[i] < end_us) events.push_back(t[i], x[i], y[i], p[i]);
  }
  return t[block.size - 1] - events::input_rules{}.max_backstep_us < end_us;
}

}  // namespace

recording read(reader& file, const read_options& options) try {
  events::table events;
  std::vector<events::trigger> triggers;
  for (auto block = file.next_events(triggers); block.size > 0;
       block = file.next_events(triggers)) {
    if (!options.start_us && !options.end_us) {
      append_all(events, block, file);
    } else if (!append_within(events, block, options)) {
      break;
    }
    if (options.on_block) options.on_block();
  }
  std::erase_if(triggers, [&](const events::trigger& edge) {
    return edge.t < options.start_us.value_or(INT64_MIN) ||
           edge.t >= options.end_us.value_or(INT64_MAX);
  });
  return {std::move(events), file.sensor(),   std::string(file.format()),
          file.triggers(),   file.warnings(), std::move(triggers)};
} catch (const std::bad_alloc&) {
  throw limit_error(
      "the events, at 13 bytes each, do not fit in memory; read them a block or a window at a "
      "time");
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
