#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "densefold/events/raw.hpp"
#include "densefold/events/view.hpp"
#include "densefold/io/reader.hpp"

namespace densefold::detail {

/// A block of a file, as it is stored.
struct stored_block {
  std::variant<events::view, events::raw_view> content{};
  std::uint64_t position_bytes = 0;  ///< In the file, after it.
};

/// Reads a file into managed memory, for a GPU in that mode. If another pass will follow, it keeps
/// all the blocks, however much larger than the GPU they are, and the file is not read again. If
/// none will, or they would take over half of the host's memory, each block replaces the last.
///
/// Blocks are labelled as host memory, so that results stay on the host. The backend detects
/// that the memory is managed.
class managed_blocks {
 public:
  using allocator = std::function<storage(std::uint64_t size_bytes)>;

  /// Starts a pass that reads the file.
  void begin(allocator allocate, bool will_replay);
  /// These return nothing at the end of the file.
  /// @{
  std::optional<stored_block> read_words(io::reader& file, std::uint64_t size_bytes);
  std::optional<stored_block> take(const events::view& events, std::uint64_t position_bytes);
  /// @}

  /// Whether it has the whole file.
  bool can_replay() const { return keeps_all_ && is_at_end_; }
  void begin_replay() { num_replayed_ = 0; }
  std::optional<stored_block> replay_next();

 private:
  std::byte* room_for(std::uint64_t size_bytes);
  std::optional<stored_block> add(std::optional<stored_block> block);

  allocator allocate_;
  bool keeps_all_ = false;
  bool is_at_end_ = false;
  std::vector<storage> memory_;
  std::uint64_t size_bytes_ = 0;
  std::vector<stored_block> blocks_;
  std::size_t num_replayed_ = 0;
};

}  // namespace densefold::detail
