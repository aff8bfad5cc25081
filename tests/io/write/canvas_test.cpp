#include "io/write/canvas.hpp"

#include <gtest/gtest.h>

#include <array>
#include <set>
#include <string>

namespace densefold::test {
namespace {

namespace drawing = detail::drawing;

constexpr drawing::colour white_paper{255, 255, 255};

/// A line for each row, with '#' for a pixel that is more ink than paper.
std::string sketch_of(const detail::picture& drawn) {
  std::string sketch;
  for (std::size_t i = 0; i < drawn.pixels.size(); ++i) {
    sketch += drawn.pixels[i][0] < 128 ? '#' : '.';
    if ((i + 1) % drawn.width == 0) sketch += '\n';
  }
  return sketch;
}

std::string sketch_of_text(std::string_view text) {
  drawing::canvas page(32, white_paper);
  page.write(2, 8, text, {});
  return sketch_of(std::move(page).finish(20));
}

TEST(canvas, grows_downwards_and_cuts_off_the_rest) {
  drawing::canvas page(5, white_paper);
  page.fill({-2, -2, 4, 3}, {});
  const std::array<drawing::point, 3> corner{{{2, 1}, {2, 3}, {9, 3}}};
  page.stroke(corner, 1, {});
  EXPECT_EQ(sketch_of(std::move(page).finish(5)), "##...\n..#..\n..#..\n..###\n.....\n");
}

TEST(canvas, each_printable_character_looks_different_and_any_other_is_a_question_mark) {
  std::set<std::string> sketches;
  for (char each = ' '; each <= '~'; ++each) {
    EXPECT_TRUE(sketches.insert(sketch_of_text({&each, 1})).second) << each;
  }
  EXPECT_EQ(sketch_of_text("\x1B\xC3\xA9\x7F"), sketch_of_text("???"));
}

}  // namespace
}  // namespace densefold::test
