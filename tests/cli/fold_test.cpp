#include <nlohmann/json.hpp>

#include "cli/program.hpp"
#include "support/data.hpp"

namespace densefold::test {
namespace {

using nlohmann::json;
using fold_command = program_test;

// The groups 11110 and 00111, with windows -1 and 2: only 4 chunks are servable.
constexpr const char* good_case =
    R"({"layout":"group_major","num_chunks":5,"num_ranks":1,"windows":[-1,2],"found_hex":"8f03"})";
constexpr const char* its_answer = R"({"hit":4,"servable_hex":"08","retain_hex":"8f01"})";

std::string good_case_with(std::string_view part, std::string_view replacement) {
  std::string line = good_case;
  return line.replace(line.find(part), part.size(), replacement);
}

TEST_F(fold_command, gives_what_lmcache_gives) {
  if (!has_data("fold/cases.jsonl")) return;
  std::string questions;
  std::vector<std::string> expected;
  std::ifstream file(data_path("fold/cases.jsonl"));
  for (std::string line; std::getline(file, line);) {
    json question = json::parse(line);
    json answer;
    for (const char* key : {"hit", "servable_hex", "retain_hex"}) {
      answer[key] = question.at(key);
      question.erase(key);
    }
    questions += question.dump() + "\n";
    expected.push_back(answer.dump());
  }
  ASSERT_EQ(expected.size(), 405U);
  folder.write("cases.jsonl", questions);

  for (const std::string backend : {"cpu", "reference"}) {
    const run_result result = run("fold cases.jsonl --backend " + backend);
    ASSERT_EQ(result.status, 0) << result.err;
    EXPECT_EQ(result.err, "");
    std::istringstream lines(result.out);
    std::size_t count = 0;
    for (std::string line; std::getline(lines, line); ++count) {
      ASSERT_EQ(json::parse(line).dump(), expected.at(count)) << "case " << count;
    }
    EXPECT_EQ(count, expected.size());
  }
}

TEST_F(fold_command, reads_a_file_however_it_was_saved) {
  folder.write("cases.jsonl", "\xEF\xBB\xBF\r\n" + good_case_with("8f03", "8F03") + "\r\n \t\r\n" +
                                  good_case_with(":5,", R"( : 5.0, "id": [1],)"));
  for (const std::string input : {"cases.jsonl", "- < cases.jsonl"}) {
    const run_result result = run("fold " + input);
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.out, std::string(its_answer) + "\n" + its_answer + "\n");
    EXPECT_EQ(result.err, "");
  }
}

TEST_F(fold_command, warns_of_spare_bits_and_of_no_cases) {
  folder.write("cases.jsonl", good_case_with("8f03", "8f07") + "\n" +
                                  good_case_with("group_major", "rows") + "\n" + good_case);
  const run_result result = run("fold cases.jsonl");
  EXPECT_EQ(result.status, 0);
  EXPECT_TRUE(result.out.starts_with(its_answer));
  EXPECT_TRUE(mentions(result.err, "padding of found_hex in 2 cases"));
  EXPECT_TRUE(mentions(run("fold -").err, "no cases"));
}

TEST_F(fold_command, names_a_bad_line) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{", "invalid JSON at column 2: unexpected end of input"},
      {std::string(good_case) + "\r" + good_case, "CR without LF"},
      {std::string("\xFF\xFE{\0", 4), "UTF-16"},
      {std::string(100'000, '[') + std::string(100'000, ']'), "it is an array"},
      {good_case_with("layout", "Layout"), "\"layout\" is missing"},
      {good_case_with("group_major", "columns"), "layout is \"columns\""},
      {good_case_with(":5", ":-5"), "num_chunks is -5"},
      {good_case_with(":5", ":5.5"), "num_chunks is 5.5"},
      {good_case_with(":5", ":\"5\""), "num_chunks is \"5\""},
      {good_case_with(":5", ":1e999"), "too large"},
      {good_case_with(":5", ":18446744073709551615"), "fits 64 bits"},
      {good_case_with(":5", ":9223372036854775807"), "2^60"},
      {good_case_with(":5", ":4000000000000"), "found_hex has 4 digits; expected 2000000000000"},
      {good_case_with(":1", ":0"), "num_ranks is 0"},
      {good_case_with("[-1,2]", "[]"), "windows is empty"},
      {good_case_with("[-1,2]", "2"), "windows is 2"},
      {good_case_with("[-1,2]", "[null,2]"), "a window is null"},
      {good_case_with("8f03", "8f0"), "found_hex has 3 digits; expected 4"},
      {good_case_with("8f03", "0x8f"), "character 2 of found_hex"}};
  for (const auto& [line, cause] : cases) {
    folder.write("cases.jsonl", std::string(good_case) + "\n\n" + line + "\n" + good_case);
    const run_result result = run("fold cases.jsonl");
    EXPECT_EQ(result.status, 1) << cause;
    EXPECT_EQ(result.out, std::string(its_answer) + "\n");
    EXPECT_TRUE(mentions(result.err, "cases.jsonl, line 3: "));
    EXPECT_TRUE(mentions(result.err, cause));
  }
  EXPECT_TRUE(refuses(1, "fold absent.jsonl", "No such file"));
  EXPECT_TRUE(refuses(1, "fold .", "Is a directory"));
}

}  // namespace
}  // namespace densefold::test
