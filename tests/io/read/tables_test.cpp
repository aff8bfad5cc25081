// Text and .npy, whose columns and units vary.

#include <random>

#include "io/format_fixture.hpp"

namespace densefold::test {
namespace {

using tables = format_fixture;
using enum io::time_unit;

const event_rows two_events{{3811, 96, 133, 0}, {3820, 27, 71, 1}};

TEST_F(tables, text_is_read_as_people_save_it) {
  for (const char* text : {
           "0.003811000 96 133 0\n0.003820001 27 71 1\n",
           "96,133,0,3811\n27,71,1,3820",
           "96 133 3811 -1\r27 71 3820 +1\r",
           "\xEF\xBB\xBFp,y,x,t\r\n0,133,96,3811\r\n\r\n,,,\r\n1,71,27,3820\r\n\r\n",
           "Run 3 of 12 at 20 lux, 5 m\n\nTime "
           "(s);X;Y;Polarity;\n0,003811;96;133;0;\n0,00382;27;71;1;\n",
           "sep=,\n\"t\",\"x\",\"y\",\"p\"\n\"0,003811\",\"96\",\"133\",\"0\"\n\"0,00382\",\"27\","
           "\"71\",\"1\"\n",
           "# y x t p\n1.33e+02 9.6e+01 3.811000000000000000e+03 0.0e+00\n7.1E1 27 3.82e3 1.0\n",
           "% from MATLAB\n% t x y p\n  3811   96\t133 0  \n% a pause\n  3820   27\t 71 1\n",
           "time [ms]\tevent_x\tevent_y\tON\n3.811\t96\t133\tFalse\n3.82\t27\t71\tTRUE\n",
           "time [\u00B5s] y x p\n3810.5 133 96 0\n3820.49 71 27 1\n",
           ",timestampNs,x,x_rect,y,pol,note\n0,3811000,96,0.5,133,0,\n1,3819500,27,0.5,71,1,\"a, "
           "\"\"b\"\"\"\n",
           "t|x|y|p\nms|px|px|\n3.811|96|133|0\n3.820|27|71|1\n",
           "0,1,2,3\n3811, 96, 133, 0\n3820, 27, 71, 1\n",
           ";3811;96;;133;0\n;3820;27;;71;1\n",
           "# Format is time (float s), y, x, polarity (0=off, 1=on)\n0.003811 133 96 0\n0.00382 "
           "71 27 1\n",
       }) {
    EXPECT_TRUE(gives(text, two_events)) << text;
  }
  EXPECT_EQ(read("240 180\n1 2 3 1\n").sensor, (events::sensor_size{240, 180}));
  EXPECT_EQ(read("%geometry:640,480\n").sensor, (events::sensor_size{640, 480}));
  EXPECT_TRUE(gives("t,x,y,p\n", {}));
}

TEST_F(tables, seconds_convert_exactly) {
  EXPECT_TRUE(
      gives("t,x,y,p\n-0.0000015,0,0,0\n0.000779999,0,0,0\n6.5e-05,0,0,0\n1e-300,0,0,0\n"
            "1589163147.3688684999999999999999,0,0,0\n1589163147.3688685,0,0,0\n",
            {{-2}, {780}, {65}, {0}, {1589163147368868}, {1589163147368869}}));
  EXPECT_TRUE(gives("t_ns,x,y,p\n1589163147368868500,0,0,0\n", {{1589163147368869}}));
}

// A blank before a row keeps it from the quick reader.
TEST_F(tables, plain_and_other_rows_give_the_same_times) {
  for (const auto& [unit, decimals] : {std::pair{s, 6U}, {ms, 3U}, {us, 0U}}) {
    std::mt19937_64 random(decimals);
    const auto digits = [&](std::size_t count) {
      std::string text;
      while (text.size() < count) text += "0459"[random() % 4];
      return text;
    };
    std::string text = "x,t,y,p\n";
    event_rows expected;
    for (int i = 0; i < 8000; ++i) {
      const std::string whole = digits(1 + random() % (18 - decimals));
      const std::string fraction = digits(random() % 2 * (random() % 30));
      const std::string padded = fraction + "0000000";
      const std::int64_t x = random() % 65536;
      expected.push_back(
          {std::stoll(whole + padded.substr(0, decimals)) + int{padded[decimals] >= '5'}, x, 7,
           i % 2});
      text.append(random() % 4 == 0 ? " " : "").append(std::to_string(x)).append(",").append(whole);
      text.append(fraction.empty() ? "" : ".")
          .append(fraction)
          .append(i % 2 == 0 ? ",7,-1\n" : ",7,1\r\n");
    }
    EXPECT_TRUE(rows_of(read(text, {.time_unit = unit}).events) == expected) << decimals;
  }
}

TEST_F(tables, what_is_ambiguous_names_its_option) {
  const std::vector<std::array<std::string_view, 3>> cases{
      {"10 5 30 1\n20 2 70 0\n", "both t,x,y,p and x,y,t,p", "the option columns"},
      {"1 133 96 3811\n0 71 27 3820\n", "none of", "the option columns"},
      {"0,003811,96,133,0\n", "5 columns", "the option columns"},
      {"t,x,y,kind\n3811,96,133,0\n", "is named like p", "the option columns"},
      {"t_s,t_us,x,y,p\n1,5,96,133,0\n", "more than one", "the option columns"},
      {"1589163147368868500 1 2 1\n", "too large for microseconds", "the option time_unit"},
      {"time (min),x,y,p\n1,1,2,1\n", "time (min)", "the option time_unit"},
      {"t;x;y;p\n654;1;2;1\n2.999;1;2;1\n", "thousands separator", "the option time_unit"},
      {"t_us;x;y;p\n2,999;1;2;1\n", "thousands separator", "the option time_unit"}};
  for (const auto& [text, cause, option] : cases)
    EXPECT_TRUE(is_refused(text, {cause, option})) << text;

  std::string late_fraction = "t x y p\n";
  for (int i = 0; i < 2000; ++i) late_fraction += "0 1 2 1\n";
  EXPECT_TRUE(is_refused(late_fraction + "0.5 1 2 1\n", {"line 2002", "the option time_unit"}));

  EXPECT_TRUE(gives("7 0 133 96 3.811\n8 1 71 27 3.82\n", two_events, "",
                    {.columns = "_,p,y,x,t", .time_unit = ms}));
  for (const char* columns : {"t,x,y", "t,x,x,p", "t,x,y,p,_"}) {
    EXPECT_TRUE(fails_with<argument_error>({"the option columns"},
                                           [&] { read("1 2 3 1\n", {.columns = columns}); }));
  }
}

TEST_F(tables, what_is_in_doubt_is_refused) {
  EXPECT_TRUE(is_refused("3.811 1 2 1\n", {"as milliseconds would", "time_unit"}));
  EXPECT_TRUE(is_refused("1589163147368 1 2 1\n", {"Unix times in milliseconds", "time_unit"}));
  EXPECT_TRUE(is_refused("# time in ms\n5000 1 2 1\n", {"names another unit", "time_unit"}));
  EXPECT_TRUE(is_refused("Zeit;Zeile;Spalte;Art\n5000;1;2;1\n", {"fit t,x,y,p", "option columns"}));
  EXPECT_TRUE(gives("# exposure time: 20 ms\n5000 1 2 1\n", {{5000, 1, 2, 1}}));
}

TEST_F(tables, what_is_repaired_gives_a_warning) {
  EXPECT_TRUE(gives("t x y p\n5 -1 65536 1\n", {{5, 65535, 65535, 1}}, "set 2 coordinates"));
  for (const char* cut : {"9", "9,9,", "9,9,1,", "9,9,1,38"}) {
    EXPECT_TRUE(gives(std::string("96,133,0,3811\n27,71,1,3820\n") + cut, two_events, "cut short"))
        << cut;
  }
}

TEST_F(tables, a_bad_row_is_named) {
  const std::vector<std::array<std::string, 2>> cases{
      {"5,,2,1", "x = \"\" is not a number"},
      {"nan,1,2,1", "t = \"nan\" is not a number"},
      {"#N/A,1,2,1", "is not a number"},
      {"5,1.5,2,1", "is not a whole number"},
      {"1e30,1,2,1", "is out of range"},
      {"5,1,2", "has 3 fields"},
      {"5,1,2,1,7", "has 5 fields"},
      {"Total,1,2,1", "is not a number"},
      {std::string(200'000, '7'), "longer than 64 KiB"}};
  for (const auto& [row, cause] : cases) {
    const std::string text = std::string("t_us,x,y,p\r\n5,1,2,1\r\n").append(row).append("\r\n");
    EXPECT_TRUE(is_refused(text, {"line 3 (byte 21)", cause}));
  }
  EXPECT_TRUE(is_refused("3811,96,n/a,0\n3820,27,71,1\n3821,2,7,1\n", {"line 1 (byte 0)", "n/a"}));
  EXPECT_TRUE(is_refused("3811,96\n9820,27,71,1\n", {"line 1 (byte 0)", "has 2 fields"}));
  EXPECT_TRUE(is_refused("t,x,y,p\n?,?,?,0\n3820,27,71,1\n", {"line 2 (byte 8)"}));
  EXPECT_TRUE(is_refused("7.139.845;1;2;1\n", {"\"7.139.845\", which is not a plain number"}));
  EXPECT_TRUE(is_refused("t,x,y\n1,2,3\n", {"no line has four numbers"}));
}

TEST_F(tables, npy_is_read_in_every_layout) {
  const std::string by_row = little_endian({0.003811, 96., 133., -1., 0.00382, 27., 71., 1.});
  const std::string by_column = words32({96, 27, 133, 71, 0, 1, 3811, 3820});
  for (const std::string& file : {
           npy_file("'<f8'", "(2, 4)", by_row),
           npy_file("'<f8'", "(4, 2)", by_row, "True"),
           npy_file("'<u4'", "(4L, 2L)", by_column),
           npy_file("'<i4'", "(2, 4)", by_column, "True"),
           npy_file("[('ts', '>u4'), ('y', '>i4'), ('x', '>u4'), ('', '|V3'), ('on', '|b1')]",
                    "(2,)", big_endian32({3811, 133, 96, 0, 3820, 71, 27, 1})),
           npy_file("[('p', '|i1'), ('id', '|S1', (1,)), ('x', '|u1'), (('row', 'y'), '|u1'), "
                    "('t', '<M8[ns]')]",
                    "(2,)", words32({0x856000FF, 3811499, 0, 0x471B0001, 3819500, 0})),
       }) {
    EXPECT_TRUE(gives(file, two_events)) << file;
  }
}

TEST_F(tables, npy_reports_what_is_wrong) {
  const std::string fields = "[('t', '<u4'), ('x', '<u4'), ('y', '<u4'), ('p', '<u4')]";
  const std::string counting = words32({5, 0, 0, 0, 5, 0, 0, 1, 5, 0, 0, 2, 5, 0, 0, 3});
  const event_rows taken{{5, 0, 0, 0}, {5, 0, 0, 1}, {5, 0, 0, 1}, {5, 0, 0, 1}};
  EXPECT_TRUE(gives(npy_file(fields, "(4,)", counting), taken, "the polarity of 2 events"));
  EXPECT_TRUE(gives(npy_file(fields, "(1,)", counting), {taken[0]}, "48 bytes after"));
  EXPECT_TRUE(gives(npy_file(fields, "(1000000000000000,)", counting.substr(0, 20)), {taken[0]},
                    "holds 1 of its"));

  const std::string header = npy_file("'<f8'", "(2, 4)", "");
  EXPECT_TRUE(
      is_refused(header + little_endian({0.1234, 1., 2., 1., __builtin_nan(""), 1., 2., 1.}),
                 {"event 1 (byte " + std::to_string(header.size() + 32), "t = nan"}));
  EXPECT_TRUE(is_refused(npy_file("'<f4'", "(5, 720, 1280)", ""), {"shape (5, 720, 1280)"}));
  EXPECT_TRUE(is_refused(npy_file("'|O'", "()", ""), {"pickled"}));
  EXPECT_TRUE(is_refused(npy_file("'<c8'", "(1, 4)", ""), {"\"<c8\""}));
  EXPECT_TRUE(is_refused(npy_file("[('t', '<i8', (99999999999, 99999999999))]", "(1,)", ""),
                         {"over 64 KiB"}));
  // Only padding, under a header that ends as ours do.
  std::string padding = npy_file("[('', '|V3')]", "(0, )", "");
  EXPECT_TRUE(is_refused(padding.replace(padding.find("), }"), 4, ")}  "), {"is named like t"}));
  EXPECT_TRUE(is_damaged_at(npy_file("<f8", "(1, 4)", ""), 20));
  EXPECT_TRUE(is_damaged_at("\x93NUMPY" + bytes8({2, 0}) + words32({UINT32_MAX}), 8));
}

}  // namespace
}  // namespace densefold::test
