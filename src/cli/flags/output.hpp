#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

// Checks of output paths, which throw at once, so that a mistake does not show after a long read.
namespace densefold::cli {

/// "-" is standard output. Refuses a name that promises a format other than `extensions`.
std::filesystem::path parse_output(std::string_view text,
                                   std::initializer_list<std::string_view> extensions);

/// Returns the path of a mask, a map or a list, and keeps any output from replacing it.
std::filesystem::path guarded_input(std::string_view path);

/// Throws unless `output`, from the flag `flag_name`, is writable, and is neither `input` nor a
/// `guarded_input`. Only text may go to a terminal.
void check_output(std::string_view flag_name, const std::filesystem::path& output,
                  const std::filesystem::path& input, bool is_text = false);

/// Whether two paths name the same file, even through links. The file need not exist yet.
bool collide(const std::filesystem::path& a, const std::filesystem::path& b);

bool is_standard_output(const std::filesystem::path& path);

}  // namespace densefold::cli
