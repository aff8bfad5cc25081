// ROS 2's SQLite database: a table of topics, and one of messages. Each row is a chunk, and its id
// is its place.

#include <sqlite3.h>

#include <algorithm>
#include <cstring>
#include <exception>

#include "io/read/block_source.hpp"
#include "io/read/ros/bag_file.hpp"

namespace densefold::detail {
namespace {

/// Lets SQLite read an `input_file`, which may have no name, and may be cut short. So SQLite takes
/// no locks, and writes nothing beside a bag. It is a "virtual file system" with that one file.
class sqlite_input {
 public:
  explicit sqlite_input(input_file& file) : file_(file) {
    const std::string_view header = file.peek(100);
    if (header.size() < 100) fail_in_cut_header(file);
    // SQLite refuses a file that is shorter than its header says, although most rows may be there.
    const std::uint64_t page_bytes = load_big32(&header[16]) >> 16;
    const bool is_count_current = header.substr(24, 4) == header.substr(92, 4);
    claimed_bytes_ = (page_bytes == 1 ? 65536 : page_bytes) * load_big32(&header[28]);
    if (!is_count_current) claimed_bytes_ = 0;

    system_ = *sqlite3_vfs_find(nullptr);
    system_.zName = name_.c_str();
    system_.szOsFile = sizeof(handle);
    system_.pAppData = this;
    system_.xOpen = open;
    system_.xFullPathname = [](sqlite3_vfs*, const char*, int size, char* full) {
      sqlite3_snprintf(size, full, "/bag");
      return SQLITE_OK;
    };
    sqlite3_vfs_register(&system_, 0);
  }
  sqlite_input(const sqlite_input&) = delete;
  sqlite_input& operator=(const sqlite_input&) = delete;
  ~sqlite_input() { sqlite3_vfs_unregister(&system_); }

  const char* name() const { return name_.c_str(); }
  bool is_cut() const { return claimed_bytes_ > file_.size_bytes(); }
  /// Where its latest read ended.
  std::uint64_t last_end() const { return last_end_; }
  /// Whether SQLite has asked for what lies past the end.
  bool has_reached_end() const { return has_reached_end_; }
  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct handle : sqlite3_file {
    sqlite_input* owner;
  };

  static int open(sqlite3_vfs* system, const char*, sqlite3_file* file, int flags, int*) {
    static constexpr sqlite3_io_methods methods = [] {
      sqlite3_io_methods all{};
      all.iVersion = 1;
      all.xClose = [](sqlite3_file*) { return SQLITE_OK; };
      all.xRead = [](sqlite3_file* opened, void* bytes, int size, sqlite3_int64 offset) {
        return static_cast<handle*>(opened)->owner->read(
            offset, {static_cast<char*>(bytes), static_cast<std::size_t>(size)});
      };
      all.xFileSize = [](sqlite3_file* opened, sqlite3_int64* size) {
        const sqlite_input& self = *static_cast<handle*>(opened)->owner;
        *size = static_cast<sqlite3_int64>(
            std::max(self.claimed_bytes_, self.file_.size_bytes().value_or(0)));
        return SQLITE_OK;
      };
      all.xLock = all.xUnlock = [](sqlite3_file*, int) { return SQLITE_OK; };
      all.xFileControl = [](sqlite3_file*, int, void*) { return SQLITE_NOTFOUND; };
      all.xDeviceCharacteristics = [](sqlite3_file*) { return SQLITE_IOCAP_IMMUTABLE; };
      return all;
    }();
    file->pMethods = nullptr;
    if ((flags & SQLITE_OPEN_MAIN_DB) == 0) return SQLITE_CANTOPEN;
    file->pMethods = &methods;
    static_cast<handle*>(file)->owner = static_cast<sqlite_input*>(system->pAppData);
    return SQLITE_OK;
  }

  /// Exceptions must not pass through SQLite.
  int read(std::uint64_t offset, std::span<char> bytes) noexcept try {
    // A call to the system for each page would cost more than decoding it. The pages of a message
    // follow one another, so a read that continues the last one fetches many.
    if (offset == last_end_ && offset - window_offset_ >= window_bytes_) {
      window_offset_ = offset;
      window_bytes_ = file_.read_at(offset, window_);
    }
    last_end_ = offset + bytes.size();
    if (offset >= window_offset_ && last_end_ <= window_offset_ + window_bytes_) {
      std::memcpy(bytes.data(), &window_[offset - window_offset_], bytes.size());
      return SQLITE_OK;
    }
    if (file_.read_at(offset, bytes) == bytes.size()) return SQLITE_OK;
    has_reached_end_ = true;
    return SQLITE_IOERR_READ;
  } catch (...) {
    failure_ = std::current_exception();
    return SQLITE_IOERR_READ;
  }

  input_file& file_;
  std::string name_ = concat("densefold-", reinterpret_cast<std::uintptr_t>(this));
  sqlite3_vfs system_{};
  std::uint64_t claimed_bytes_ = 0;
  bool has_reached_end_ = false;
  std::exception_ptr failure_;

  std::vector<char> window_ = std::vector<char>(input_file::block_bytes);
  std::uint64_t window_offset_ = 0;
  std::size_t window_bytes_ = 0;
  std::uint64_t last_end_ = 0;
};

class db3_file final : public bag_file {
 public:
  explicit db3_file(input_file& file) : file_(file), input_(file) {
    open_database();
    const statement topics = prepare("SELECT id, name, type, serialization_format FROM topics");
    for (std::int64_t last_id = INT64_MIN; step(topics, last_id);) {
      const auto text = [&](int column) { return std::string(bytes_in(topics, column)); };
      channels_[last_id] = {text(1), text(2), serialization_named(text(3))};
    }
    if (is_cut_) warnings_.emplace_back("the file was cut short");
  }

  std::string_view format() const override { return "db3"; }

  void select(const std::function<bool(const bag_channel&)>& is_wanted) override {
    bag_file::select(is_wanted);
    std::string ids;
    for (const auto& [id, channel] : channels_) {
      if (channel.is_selected) ids += concat(ids.empty() ? "" : ",", id);
    }
    // The bytes of other messages, such as images, are then not even read.
    rows_ = prepare(concat("SELECT id, topic_id, CASE WHEN topic_id IN (", ids,
                           ") THEN data END FROM messages WHERE id >= ? ORDER BY id"));
  }

  bool next(bag_chunk& chunk) override {
    chunk.messages.clear();
    if (std::exchange(is_seeking_, false)) {
      sqlite3_reset(rows_.get());
      sqlite3_bind_int64(rows_.get(), 1, place_);
      has_ended_ = false;
    }
    chunk.place = place_ - 1;
    has_ended_ = has_ended_ || !step(rows_, chunk.place);
    if (has_ended_) return false;
    place_ = chunk.place + 1;
    const auto channel = channels_.find(sqlite3_column_int64(rows_.get(), 1));
    if (channel == channels_.end()) fail_with("a message is of an unknown topic");
    if (channel->second.is_selected) {
      chunk.messages.push_back({&channel->second, bytes_in(rows_, 2)});
    }
    const std::uint64_t size = chunk.messages.empty() ? 0 : chunk.messages[0].bytes.size();
    chunk.end_offset = input_.last_end();
    chunk.begin_offset = chunk.end_offset - std::min(size, chunk.end_offset);
    return true;
  }

  std::int64_t place() const override { return place_; }

  void seek(std::int64_t place) override {
    place_ = place;
    is_seeking_ = true;
  }

  /// It is read from the database's index of times, which is much smaller than the table.
  std::vector<bag_index_entry> index() override try {
    if (is_cut_) return {};
    const statement times = prepare("SELECT id, timestamp FROM messages ORDER BY timestamp");
    std::vector<bag_index_entry> entries;
    for (std::int64_t id = first_place - 1; step(times, id);) {
      entries.push_back({id, sqlite3_column_int64(times.get(), 1) / 1000});
    }
    return entries;
  } catch (const data_error&) {
    return {};  // The rows may merely not be in the order of their times.
  }

 private:
  struct closer {
    void operator()(sqlite3* database) const { sqlite3_close(database); }
    void operator()(sqlite3_stmt* query) const { sqlite3_finalize(query); }
  };
  using statement = std::unique_ptr<sqlite3_stmt, closer>;

  void open_database() {
    // A recorder that was stopped may have left its last messages in a write-ahead log, which
    // SQLite finds only by the database's name.
    std::error_code absent;
    const std::filesystem::path path = std::filesystem::absolute(file_.name(), absent);
    const std::uintmax_t log_bytes = std::filesystem::file_size(path.native() + "-wal", absent);
    const bool has_log = !absent && log_bytes > 0;
    is_cut_ = !has_log && input_.is_cut();

    sqlite3* opened = nullptr;
    const int status = sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READONLY,
                                       has_log ? nullptr : input_.name());
    database_.reset(opened);
    if (status != SQLITE_OK) fail_with(sqlite3_errstr(status));
    // What SQLite advises for a file that cannot be trusted. A view could compute without end.
    sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
    sqlite3_db_config(opened, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
    const std::uint64_t all_bytes = file_.size_bytes().value_or(0) + (has_log ? log_bytes : 0);
    sqlite3_limit(opened, SQLITE_LIMIT_LENGTH,
                  static_cast<int>(std::min<std::uint64_t>(all_bytes, max_chunk_bytes)));
    sqlite3_exec(opened, "PRAGMA cell_size_check = ON; PRAGMA cache_size = 32", nullptr, nullptr,
                 nullptr);
  }

  statement prepare(const std::string& query) const {
    sqlite3_stmt* prepared = nullptr;
    const int status = sqlite3_prepare_v2(database_.get(), query.c_str(), -1, &prepared, nullptr);
    if (status == SQLITE_OK) return statement(prepared);
    const std::string why = excerpt(sqlite3_errmsg(database_.get()));
    if (status == SQLITE_ERROR) refuse(file_, "a database that is no ROS 2 bag (" + why + ")");
    if (is_cut_) fail_in_cut_header(file_);
    fail_with("SQLite says " + why);
  }

  /// Goes to the next row, whose first column is an id above `id`, and sets that. False at the end.
  /// A damaged tree could otherwise give its rows many times.
  bool step(const statement& query, std::int64_t& id) const {
    const int status = sqlite3_step(query.get());
    if (status == SQLITE_DONE) return false;
    if (status == SQLITE_ROW) {
      const std::int64_t next_id = sqlite3_column_int64(query.get(), 0);
      if (next_id <= id || next_id == INT64_MAX) fail_with("its rows are out of order");
      id = next_id;
      return true;
    }
    if (is_cut_ && (input_.has_reached_end() || status == SQLITE_TOOBIG)) return false;
    fail_with("SQLite says " + excerpt(sqlite3_errmsg(database_.get())));
  }

  static std::string_view bytes_in(const statement& query, int column) {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(query.get(), column));
    return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(query.get(), column))};
  }

  [[noreturn]] void fail_with(std::string_view why) const {
    input_.rethrow_failure();
    fail<data_error>(file_.name(), " is damaged",
                     place_ > first_place ? concat(" after message ", place_ - 1) : "", ": ", why);
  }

  input_file& file_;
  sqlite_input input_;
  std::unique_ptr<sqlite3, closer> database_;
  statement rows_;
  bool is_cut_ = false;
  std::int64_t place_ = first_place;
  bool is_seeking_ = true;
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<bag_file> open_db3(input_file& file) { return std::make_unique<db3_file>(file); }

}  // namespace densefold::detail
