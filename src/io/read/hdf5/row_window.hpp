#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "densefold/events/view.hpp"
#include "io/read/hdf5/layout.hpp"
#include "io/threads.hpp"

namespace densefold::detail {

/// Some consecutive rows of a file as events, from chunks that are decompressed in parallel.
///
/// The chunks of one field need not end where those of another do. So each field is loaded as far
/// as its own chunks go, and the rows that all of them have are given.
class row_window {
 public:
  enum class content : std::uint8_t { events, times };

  /// `layout` must outlive it.
  row_window(const hdf5_layout& layout, unsigned threads);

  /// Events from `row` on, valid until the next call. They are what is left of the last load, or
  /// else `ahead` or more, unless the file ends sooner. Of `content::times` only `t` is set.
  events::view from(std::uint64_t row, std::size_t ahead, content wanted);

  /// How many rows at once keep the threads busy.
  std::size_t efficient_rows() const;
  /// It falls when the file proves to be cut short.
  std::uint64_t end_row() const { return end_row_; }
  const value_tally& tally() const { return tally_; }

 private:
  /// Fields that lie in the same chunks, and which of their rows are in `values_`.
  struct strip {
    std::vector<event_field> fields;
    std::uint64_t first_row = 0;
    std::uint64_t end_row = 0;
  };
  struct chunk_task {
    const strip* from;
    std::uint64_t first_row;
    std::size_t rows;
    bool is_cut = false;
    value_tally tally{};
  };

  std::span<strip> wanted_strips();
  std::uint64_t loaded_end(std::uint64_t row);
  void load(std::uint64_t row, std::uint64_t end);
  void plan(strip& part, std::uint64_t row, std::uint64_t end);
  void run(chunk_task& task, chunk_scratch& scratch) const;
  template <class T>
  T* place_of(event_field field, std::uint64_t row) const;

  const hdf5_layout& layout_;
  std::uint64_t end_row_;
  content content_ = content::events;
  std::vector<strip> strips_;  ///< The first has the times.
  std::array<std::size_t, 4> strip_of_field_{};
  std::array<scratch_bytes, 4> values_;
  value_tally tally_;

  worker_team team_;
  std::vector<chunk_scratch> scratch_;
  std::vector<chunk_task> tasks_;
};

}  // namespace densefold::detail
