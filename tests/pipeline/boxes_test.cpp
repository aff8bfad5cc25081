// RVT's filters of boxes, by worked examples.

#include "densefold/io/boxes.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "support/errors.hpp"

namespace densefold::test {
namespace {

using box_list = std::vector<io::box>;

TEST(box_filters, cut_boxes_to_the_picture_and_keep_those_of_a_fit_size_in_order_of_time) {
  const box_list given{{200, -20, 200, 60, 100, 1, 0.5F, 7},
                       {100, 5, 5, 18, 24, 5},
                       {100, 5, 5, 18, 23.9F},
                       {100, 0, 5, 273.5F, 50}};
  const io::box cut{200, 0, 200, 40, 39, 1, 0.5F, 7};
  using enum io::box_filter;
  EXPECT_EQ(io::filter_boxes(given, rvt_gen1), (box_list{given[1], given[3], cut}));
  EXPECT_EQ(io::filter_boxes(given, rvt_gen1, {.training = true}), (box_list{given[1], cut}));
  EXPECT_EQ(io::filter_boxes(given, rvt_gen4, {.sensor = {{304, 240}}}).back(), cut);
  EXPECT_EQ(io::filter_boxes(given, rvt_gen4).front().t_us, 100);
  EXPECT_EQ(io::filter_boxes(given, rvt_gen4).size(), 3);
  EXPECT_EQ(io::filter_boxes({}, rvt_gen4), box_list{});
}

TEST(box_filters, refuse_a_bad_box_or_sensor_by_name) {
  const box_list given{{100, 5, 5, 50, 50}, {100, 5, 5, NAN, 50}};
  EXPECT_TRUE(fails_with<data_error>({"box 1 has w = nan"},
                                     [&] { io::filter_boxes(given, io::box_filter::rvt_gen1); }));
  EXPECT_TRUE(fails_with<argument_error>({"sensor is 0x5"}, [&] {
    io::filter_boxes({}, io::box_filter::rvt_gen1, {.sensor = {{0, 5}}});
  }));
}

}  // namespace
}  // namespace densefold::test
