#pragma once

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <thread>

#include "densefold/io.hpp"
#include "fuzz/samples.hpp"
#include "io/event_rows.hpp"
#include "io/files.hpp"
#include "support/errors.hpp"

namespace densefold::test {

class format_fixture : public ::testing::Test {
 protected:
  /// The name makes a difference only where there is no signature.
  std::filesystem::path file_with(std::string_view contents) const {
    std::filesystem::remove(folder / "file.bin");
    return folder.write("file.bin", contents);
  }

  io::recording read(std::string_view contents, const io::open_options& options = {}) const {
    return io::read(file_with(contents), options);
  }

  io::recording read_from_pipe(std::string_view contents) const {
    std::filesystem::remove(folder / "pipe.bin");
    EXPECT_EQ(::mkfifo((folder / "pipe.bin").c_str(), 0600), 0);
    const std::jthread writer([&] { folder.write("pipe.bin", contents); });
    return io::read(folder / "pipe.bin");
  }

  /// Whether it gives those events, and one warning with `phrase` or else none.
  ::testing::AssertionResult gives(std::string_view contents, const event_rows& expected,
                                   std::string_view phrase = "",
                                   const io::open_options& options = {}) const try {
    const io::recording got = read(contents, options);
    if (rows_of(got.events) != expected) {
      return ::testing::AssertionFailure()
             << "got " << ::testing::PrintToString(rows_of(got.events));
    }
    if (got.warnings.size() != (phrase.empty() ? 0U : 1U)) {
      return ::testing::AssertionFailure() << "warned " << ::testing::PrintToString(got.warnings);
    }
    return phrase.empty() ? ::testing::AssertionSuccess() : mentions(got.warnings[0], phrase);
  } catch (const error& refusal) {
    return ::testing::AssertionFailure() << refusal.what();
  }

  ::testing::AssertionResult is_refused(std::string_view contents,
                                        std::initializer_list<std::string_view> phrases) const {
    return fails_with<data_error>(phrases, [&] { read(contents); });
  }

  ::testing::AssertionResult is_damaged_at(std::string_view contents, std::size_t offset) const {
    return is_refused(contents, {"damaged at byte " + std::to_string(offset) + ":"});
  }

  scratch_folder folder;
};

}  // namespace densefold::test
