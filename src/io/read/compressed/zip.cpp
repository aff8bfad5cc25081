#include "io/read/compressed/zip.hpp"

#include <libdeflate.h>
#include <zip.h>

#include <algorithm>
#include <exception>

#include "io/read/diagnostics.hpp"

namespace densefold::detail {
namespace {

/// libzip's handle on an archive, with a position of its own.
class zip_cursor {
 public:
  explicit zip_cursor(const input_file& file) : file_(file) {
    zip_error_init(&error_);
    zip_source_t* source = zip_source_function_create(serve, this, &error_);
    if (source != nullptr) archive_.reset(zip_open_from_source(source, ZIP_RDONLY, &error_));
    if (archive_) return;
    zip_source_free(source);
    if (zip_error_code_zip(&error_) == ZIP_ER_NOZIP && !failure_) {
      fail<data_error>(file.name(), " was cut short or is damaged: the directory of a ZIP archive ",
                       "should end at byte ", size_bytes_, ", and nothing is read without it");
    }
    fail_with(&error_, "the directory");
  }
  zip_cursor(const zip_cursor&) = delete;
  zip_cursor& operator=(const zip_cursor&) = delete;
  ~zip_cursor() = default;

  std::vector<zip_member> members() const {
    std::vector<zip_member> all(zip_get_num_entries(archive_.get(), 0));
    for (std::uint64_t i = 0; i < all.size(); ++i) {
      const zip_stat_t entry = describe(i);
      all[i] = {entry.name, i, entry.size};
    }
    return all;
  }

  void open(const zip_member& member) {
    part_ = "the member " + excerpt(member.name);
    const zip_stat_t entry = describe(member.index);
    // Other methods can expand a few bytes to a gigabyte.
    if (entry.comp_method != ZIP_CM_STORE && entry.comp_method != ZIP_CM_DEFLATE) {
      refuse(file_, concat("a ZIP archive with compression of the kind ", entry.comp_method));
    }
    if (entry.encryption_method != ZIP_EM_NONE) refuse(file_, "an encrypted ZIP archive");
    member_.reset(zip_fopen_index(archive_.get(), member.index, 0));
    if (!member_) fail_with(zip_get_error(archive_.get()), part_);
    if (entry.comp_method != ZIP_CM_STORE || entry.comp_size == 0) return;
    // libzip does not tell where the bytes are, except by reading one.
    char first = 0;
    if (read({&first, 1}) == 0) return;
    --position_;
    stored_ = {.bytes_left = entry.comp_size, .expected_crc = entry.crc};
  }

  std::size_t read(std::span<char> room) {
    if (stored_) return read_stored(*stored_, room);
    const zip_int64_t size = zip_fread(member_.get(), room.data(), room.size());
    if (size < 0) fail_with(zip_file_get_error(member_.get()), part_);
    return size;
  }

 private:
  struct closer {
    void operator()(zip_t* archive) const { zip_discard(archive); }
    void operator()(zip_file_t* member) const { zip_fclose(member); }
  };

  struct stored_member {
    std::uint64_t bytes_left = 0;
    std::uint32_t expected_crc = 0;
    std::uint32_t crc = 0;
  };

  /// Reads an uncompressed member directly. Through libzip, most of the time would go to its CRC.
  std::size_t read_stored(stored_member& member, std::span<char> room) {
    auto& [bytes_left, expected_crc, crc] = member;
    const std::size_t size =
        file_.read_at(position_, room.first(std::min(room.size(), bytes_left)));
    crc = libdeflate_crc32(crc, room.data(), size);
    position_ += size;
    bytes_left -= size;
    if (size > 0 || (bytes_left == 0 && crc == expected_crc)) return size;
    zip_error_set(&error_, ZIP_ER_CRC, 0);
    fail_with(&error_, part_);
  }

  zip_stat_t describe(std::uint64_t index) const {
    zip_stat_t entry;
    if (zip_stat_index(archive_.get(), index, 0, &entry) == 0) return entry;
    fail_with(zip_get_error(archive_.get()), "the directory");
  }

  /// A checksum does not tell where the damage is, but it lies in what was read.
  [[noreturn]] void fail_with(zip_error_t* error, std::string_view part) const {
    if (failure_) std::rethrow_exception(failure_);
    zip_error_t copy;
    zip_error_init(&copy);
    zip_error_set(&copy, zip_error_code_zip(error), zip_error_code_system(error));
    const std::string why = zip_error_strerror(&copy);
    zip_error_fini(&copy);
    fail<data_error>(file_.name(), " is damaged before byte ", position_, ", in ", part, ": ", why);
  }

  /// Exceptions must not pass through libzip.
  static zip_int64_t serve(void* erased, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    auto& self = *static_cast<zip_cursor*>(erased);
    try {
      return self.answer(command, data, size);
    } catch (...) {
      self.failure_ = std::current_exception();
      zip_error_set(&self.error_, ZIP_ER_READ, 0);
      return -1;
    }
  }

  zip_int64_t answer(zip_source_cmd_t command, void* data, zip_uint64_t size) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_TELL: return static_cast<zip_int64_t>(position_);
      case ZIP_SOURCE_ERROR: return zip_error_to_data(&error_, data, size);
      case ZIP_SOURCE_READ: {
        const std::size_t done = file_.read_at(position_, {static_cast<char*>(data), size});
        position_ += done;
        return static_cast<zip_int64_t>(done);
      }
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t target =
            zip_source_seek_compute_offset(position_, size_bytes_, data, size, &error_);
        if (target < 0) return -1;
        position_ = target;
        return 0;
      }
      case ZIP_SOURCE_STAT: {
        auto* status = static_cast<zip_stat_t*>(data);
        status->valid = ZIP_STAT_SIZE;
        status->size = size_bytes_;
        return sizeof(zip_stat_t);
      }
      default: return 0;
    }
  }

  const input_file& file_;
  std::uint64_t size_bytes_ = file_.size_bytes().value_or(0);
  std::uint64_t position_ = 0;
  std::string part_;
  zip_error_t error_{};
  std::exception_ptr failure_;
  std::optional<stored_member> stored_;
  std::unique_ptr<zip_t, closer> archive_;
  std::unique_ptr<zip_file_t, closer> member_;
};

}  // namespace

std::vector<zip_member> list_zip_members(const input_file& archive) {
  return zip_cursor(archive).members();
}

std::unique_ptr<input_file> open_zip_member(const input_file& archive, const zip_member& member) {
  const auto cursor = std::make_shared<zip_cursor>(archive);
  cursor->open(member);
  return std::make_unique<input_file>(
      concat(archive.name(), ", member ", excerpt(member.name)),
      [cursor](std::span<char> room) { return input_file::supplied{cursor->read(room)}; },
      member.name);
}

}  // namespace densefold::detail
