#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "densefold/events/view.hpp"
#include "io/read/hdf5/layout.hpp"
#include "io/threads.hpp"

namespace densefold::detail {

/// A range of consecutive rows of a file as events, from chunks that are decompressed in parallel.
///
/// The chunks of one field need not end where those of another do. So each field is loaded as far
/// as its own chunks go, and only the rows that all fields have are returned.
class row_window {
 public:
  enum class content : std::uint8_t { events, times };

  /// `layout` must outlive it.
  row_window(const hdf5_layout& layout, unsigned threads);

  /// Events from `row` on, valid until the next call. They are the rest of the rows already loaded.
  /// If there are none, it loads `ahead` or more, unless the file ends sooner. With
  /// `content::times`, only `t` is set.
  events::view from(std::uint64_t row, std::size_t ahead, content wanted);

  /// How many rows at once keep the threads busy.
  std::size_t efficient_rows() const;
  /// The number of rows. It is lowered when the file turns out to be cut short.
  std::uint64_t end_row() const { return end_row_; }
  const value_tally& tally() const { return tally_; }

 private:
  /// Fields that lie in the same chunks, and which of their rows are in `values_`.
  struct field_group {
    std::vector<event_field> fields;
    std::uint64_t first_row = 0;
    std::uint64_t end_row = 0;
  };
  struct chunk_task {
    const field_group* from;
    std::uint64_t first_row;
    std::size_t rows;
    bool is_cut = false;
    value_tally tally{};
  };

  std::span<field_group> wanted_groups();
  std::uint64_t loaded_end(std::uint64_t row);
  void load(std::uint64_t row, std::uint64_t end);
  void plan(field_group& group, std::uint64_t row, std::uint64_t end);
  void run(chunk_task& task, chunk_scratch& scratch) const;
  template <class T>
  T* value_at(event_field field, std::uint64_t row) const;

  const hdf5_layout& layout_;
  std::uint64_t end_row_;
  content content_ = content::events;
  std::vector<field_group> groups_;  ///< The first has the times.
  std::array<std::size_t, 4> group_of_field_{};
  std::array<scratch_bytes, 4> values_;
  value_tally tally_;

  worker_team workers_;
  std::vector<chunk_scratch> scratch_;
  std::vector<chunk_task> tasks_;
};

}  // namespace densefold::detail
