#include <algorithm>
#include <charconv>
#include <vector>

#include "densefold/io/write.hpp"
#include "io/table_columns.hpp"
#include "io/write/host_data.hpp"
#include "io/write/output_file.hpp"

namespace densefold::io {

struct csv_writer::state {
  static constexpr std::size_t rows_per_write = 4096;
  static constexpr std::size_t max_field_bytes = 21;  ///< A sign, 19 digits and what follows.

  explicit state(const std::filesystem::path& path) : file(path) {
    file.allow_signals();
    file.write("t,x,y,p\n");
  }

  detail::output_file file;
  std::vector<char> text = std::vector<char>(rows_per_write * 4 * max_field_bytes);
};

csv_writer::csv_writer(const std::filesystem::path& path) : state_(std::make_unique<state>(path)) {}
csv_writer::csv_writer(csv_writer&&) noexcept = default;
csv_writer& csv_writer::operator=(csv_writer&&) noexcept = default;
csv_writer::~csv_writer() = default;

void csv_writer::append(const events::view& events) {
  detail::require_host_data("csv_writer", events.memory);
  const detail::table_columns columns(events);
  for (std::size_t first = 0; first < events.size; first += state::rows_per_write) {
    char* next = state_->text.data();
    const auto put = [&next](auto value, char after) {
      next = std::to_chars(next, next + state::max_field_bytes, value).ptr;
      *next++ = after;
    };
    const std::size_t end = std::min(first + state::rows_per_write, columns.t.size());
    for (std::size_t i = first; i < end; ++i) {
      put(columns.t[i], ',');
      put(int{columns.x[i]}, ',');
      put(int{columns.y[i]}, ',');
      put(int{columns.p[i]}, '\n');
    }
    state_->file.write(state_->text.data(), next - state_->text.data());
  }
}

void csv_writer::commit() { state_->file.commit(); }

const std::filesystem::path& csv_writer::unfinished_path() const {
  return state_->file.temporary_path();
}

}  // namespace densefold::io
