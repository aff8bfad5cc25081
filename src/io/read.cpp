#include "densefold/io/read.hpp"

#include <sys/mman.h>

#include <new>

#include "core/fail.hpp"
#include "densefold/io/reader.hpp"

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

}  // namespace

recording read(const std::filesystem::path& path) try {
  reader file(path);
  events::table events;
  for (events::view block = file.next_events(); block.size > 0; block = file.next_events()) {
    append(events.t, block.t, block.size, file);
    append(events.x, block.x, block.size, file);
    append(events.y, block.y, block.size, file);
    append(events.p, block.p, block.size, file);
  }
  return {std::move(events), file.sensor(), std::string(file.format()), file.triggers(),
          file.warnings()};
} catch (const std::bad_alloc&) {
  detail::fail<limit_error>(path.string(),
                            ": its events, at 13 bytes each, do not fit in memory; "
                            "io::reader takes them a block at a time");
}

}  // namespace densefold::io
