// The quick ways through binary tables: with vectors, and on several threads.

#include <hdf5.h>
#include <hwy/targets.h>

#include <cmath>
#include <random>

#include "io/format_fixture.hpp"

namespace densefold::test {
namespace {

/// Of a field of a .npy record.
struct integer_type {
  std::string descr;
  std::size_t size_bytes;
  std::int64_t lowest;
  std::int64_t highest;
};

const std::vector<integer_type> integer_types{
    {"i1", 1, INT8_MIN, INT8_MAX},      {"u1", 1, 0, UINT8_MAX},
    {"i2", 2, INT16_MIN, INT16_MAX},    {"u2", 2, 0, UINT16_MAX},
    {"i4", 4, INT32_MIN, INT32_MAX},    {"u4", 4, 0, UINT32_MAX},
    {"i8", 8, -(1LL << 59), 1LL << 59}, {"u8", 8, 0, 1LL << 59}};

/// With the fields in a random order, and with random gaps that are full of ones.
std::string records_file(const event_rows& rows, const std::array<integer_type, 4>& types,
                         std::mt19937_64& random) {
  std::array<std::size_t, 4> order{0, 1, 2, 3}, gaps{};
  std::ranges::shuffle(order, random);
  std::string fields, data;
  for (const std::size_t field : order) {
    fields += std::string("('") + "txyp"[field] + "', '" + types[field].descr + "'), ";
    gaps[field] = random() % 4 == 0 ? random() % 9 : 0;
    if (gaps[field] > 0) fields += "('', 'V" + std::to_string(gaps[field]) + "'), ";
  }
  for (const auto& row : rows) {
    for (const std::size_t field : order) {
      data.append(little_endian({row[field]}), 0, types[field].size_bytes);
      data.append(gaps[field], '\xFF');
    }
  }
  return npy_file('[' + fields + ']', '(' + std::to_string(rows.size()) + ",)", data);
}

class record_vectors : public format_fixture, public ::testing::WithParamInterface<std::int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(on, record_vectors,
                         ::testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

TEST_P(record_vectors, take_any_layout_and_miss_no_odd_value) {
  constexpr std::array<std::int64_t, 4> highest_usual{INT64_MAX, UINT16_MAX, UINT16_MAX, 1};
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937_64 random(seed);
    std::array<integer_type, 4> types;
    for (integer_type& type : types) type = integer_types[random() % integer_types.size()];
    event_rows rows(1 + random() % 60);
    for (auto& row : rows) {
      for (std::size_t field = 0; field < 4; ++field) {
        row[field] = random() % (std::min(types[field].highest, highest_usual[field]) + 1);
      }
      if (types[3].lowest < 0 && seed % 3 == 0) row[3] = 2 * row[3] - 1;
    }
    if (const std::size_t field = random() % 8; field < 4) {
      rows[random() % rows.size()][field] =
          random() % 2 == 0 ? types[field].lowest : types[field].highest;
    }

    event_rows expected;
    std::string_view warning;
    for (const auto& [t, x, y, p] : rows) {
      const auto held = [](std::int64_t value) { return value >> 16 == 0 ? value : 65535; };
      expected.push_back({t, held(x), held(y), p > 0 ? 1 : 0});
      if (held(x) != x || held(y) != y) warning = "set 1 coordinate";
      if (std::abs(p) > 1) warning = "the polarity of 1 event";
    }
    ASSERT_TRUE(gives(records_file(rows, types, random), expected, warning,
                      {.time_unit = io::time_unit::us}))
        << "seed " << seed;
  }
}

using record_tables = format_fixture;

TEST_F(record_tables, doubles_round_half_away_from_zero_at_every_size) {
  const auto file_at = [](double t, double x = 1) {
    return npy_file("'<f8'", "(1, 4)", little_endian({t, x, 2., -1.}));
  };
  const io::open_options in_us{.columns = "t,x,y,p", .time_unit = io::time_unit::us};
  for (const double t : {0., -0., 0.25, 0.5, 1.5, 2.5, 2.75, 0x1p51 - 0.5, 0x1p51, 0x1p52 - 1,
                         0x1p52, 0x1p53, 0x1p59}) {
    EXPECT_TRUE(gives(file_at(t), {{std::llround(t), 1, 2, 0}}, "", in_us)) << t;
    EXPECT_TRUE(gives(file_at(-t), {{std::llround(-t), 1, 2, 0}}, "", in_us)) << -t;
  }
  for (const double x : {-1., 65536., 0x1p52, -0x1.8p53}) {
    EXPECT_TRUE(gives(file_at(5, x), {{5, 65535, 2, 0}}, "set 1 coordinate", in_us)) << x;
  }
  for (const double x : {0.5, 1e-300, 1e300, HUGE_VAL, std::nan("")}) {
    EXPECT_TRUE(
        fails_with<data_error>({"not a whole number"}, [&] { read(file_at(5, x), in_us); }));
  }
}

TEST_F(record_tables, threads_give_a_large_file_and_its_flaws) {
  constexpr std::uint32_t count = 1'100'003, flawed = 700'001;
  const std::string header = npy_file("[('t', '<f4'), ('x', '<u2'), ('y', '|u1'), ('p', '|i1')]",
                                      '(' + std::to_string(count) + ",)", "");
  std::string file = header;
  events::table expected;
  for (std::uint32_t i = 0; i < count; ++i) {
    expected.push_back(i, i % 1280, i % 251, i % 3 == 0 ? 1 : 0);
    const struct {
      float t;
      std::uint16_t x;
      std::uint8_t y;
      std::int8_t p;
    } record{static_cast<float>(i), expected.x[i], static_cast<std::uint8_t>(expected.y[i]),
             expected.p[i]};
    file.append(reinterpret_cast<const char*>(&record), sizeof record);
  }
  const auto warnings_of = [&](std::string_view contents, std::size_t end,
                               bool skips_a_block = false) {
    io::reader reader(file_with(contents), {.time_unit = io::time_unit::us, .threads = 3});
    const std::size_t first = skips_a_block ? reader.next_events().size : 0;
    const io::recording got = io::read(reader);
    const auto is_part = [&](const auto& part, const auto& all) {
      return std::equal(part.begin(), part.end(), all.begin() + first, all.begin() + end);
    };
    EXPECT_TRUE(is_part(got.events.t, expected.t) && is_part(got.events.x, expected.x) &&
                is_part(got.events.y, expected.y) && is_part(got.events.p, expected.p));
    return ::testing::PrintToString(got.warnings);
  };
  EXPECT_EQ(warnings_of(file, count), "{}");
  EXPECT_TRUE(
      mentions(warnings_of(std::string_view(file).substr(0, file.size() - 9), count - 2, true),
               "holds 1100001 of its"));

  const std::size_t flawed_at = header.size() + 8 * std::size_t{flawed};
  file[flawed_at + 7] = -2;
  EXPECT_TRUE(mentions(warnings_of(file, count), "the polarity of 1 event"));
  file.replace(flawed_at, 4, little_endian({HUGE_VALF}));
  EXPECT_TRUE(fails_with<data_error>({"event 700001 (byte " + std::to_string(flawed_at)},
                                     [&] { warnings_of(file, count); }));
}

TEST_F(record_tables, threads_give_a_large_hdf5_matrix) {
  const std::array<hsize_t, 2> shape{530'000, 5};
  std::vector<std::int32_t> cells;
  events::table expected;
  for (std::int32_t i = 0; i < static_cast<std::int32_t>(shape[0]); ++i) {
    cells.insert(cells.end(), {i % 346, -7, i % 260, i, i % 2 * 2 - 1});
    expected.push_back(std::int64_t{1000} * i, i % 346, i % 260, i % 2);
  }
  const std::filesystem::path path = folder / "matrix.h5";
  const hid_t file = H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  const hid_t space = H5Screate_simple(2, shape.data(), nullptr);
  const hid_t dataset =
      H5Dcreate2(file, "events", H5T_STD_I32LE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  H5Dwrite(dataset, H5T_NATIVE_INT32, H5S_ALL, H5S_ALL, H5P_DEFAULT, cells.data());
  for (const hid_t open : {dataset, space, file}) H5Idec_ref(open);

  const auto [t, x, y, p] =
      io::read(path, {.columns = "x,_,y,t,p", .time_unit = io::time_unit::ms, .threads = 2}).events;
  EXPECT_TRUE(t == expected.t && x == expected.x && y == expected.y && p == expected.p);
}

}  // namespace
}  // namespace densefold::test
