#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fuzz/bag_samples.hpp"
#include "fuzz/container_samples.hpp"

// Small files in every format, spelled out from the formats' definitions.
namespace densefold::test {

inline std::string npy_file(std::string_view descr, std::string_view shape, std::string_view data,
                            std::string_view fortran_order = "False") {
  std::string header = "{'descr': ";
  header.append(descr)
      .append(", 'fortran_order': ")
      .append(fortran_order)
      .append(", 'shape': ")
      .append(shape)
      .append(", }\n");
  return ("\x93NUMPY" + bytes8({1, 0}) +
          little_endian({static_cast<std::uint16_t>(header.size())}) + header)
      .append(data);
}

/// A packet of AEDAT 3.1, with `events` of 8 bytes each.
inline std::string aedat3_packet(std::uint32_t type, std::uint32_t source, std::uint32_t overflows,
                                 const std::string& events, std::uint32_t spare = 0) {
  const auto count = static_cast<std::uint32_t>(events.size() / 8);
  return words32({type | source << 16, 8, 4, overflows, count + spare, count, count}) + events +
         std::string(8 * std::size_t{spare}, '\xFF');
}

inline const std::string dat_header =
    "% Data file containing CD events.\n% Version 2\n% Height 720\n% Width 1280\n\x0C\x08";
inline const std::string aedat2_header =
    "#!AER-DAT2.0\r\n# AEChip: eu.seebetter.ini.chips.davis.Davis346B\r\n";
inline const std::string aedat3_header =
    "#!AER-DAT3.1\r\n#Format: RAW\r\n#Source 1: DAVIS346B\r\n#!END-HEADER\r\n";
inline std::string es_header(std::uint8_t type) {
  return "Event Stream" + bytes8({2, 0, 0, type, 10, 0, 8, 0});
}

struct sample_file {
  std::string_view format;
  std::string contents;
};

inline std::vector<sample_file> sample_files() {
  std::string long_text = "\xEF\xBB\xBF# made by hand\ntime [s],x,y,p\r\n";
  for (int i = 0; i < 20; ++i) long_text += "12.00381" + std::to_string(i + 10) + ",96,133,-1\r\n";
  return {
      {"evt2", "% evt 2.0\n% geometry 640x480\n" +
                   words32({0x80000001, 0x1153F807, 0xA0400101, 0x01800802})},
      {"evt3", "% format EVT3;height=4;width=64\n% end\n" +
                   little_endian<std::uint16_t>(
                       {0x8001, 0x6005, 0x0001, 0x2802, 0xA101, 0x3800, 0x4F0F, 0x5011})},
      {"evt21", "% format EVT21;endianness=little\n% end\n" +
                    words32({0, 0x80000001, 0x80000005, 0x11410007, 0, 0xA1800301, 1, 0x01C00002})},
      {"evt4",
       "% format EVT4;height=720;width=1280\n% end\n" +
           words32({0xE0000001, 0xD1410007, 0x80000005, 0x91800301, 0xFFFFFFFF, 0xA1C00002})},
      {"rosbag", small_ros1_bag()},
      {"mcap", small_mcap()},
      {"mat", small_mat5()},
      {"dat", dat_header + words32({5, 0x10008001, 0xFFFFFFFF, 0x0001C003, 7, 0x10000000})},
      {"dat", "% Version 2\n\x0E\x08" + words32({5, 0x0C000001, 9, 0x0C000000})},
      {"aedat2", aedat2_header + big_endian32({0x01007800, 5, 0x80000400, 6, 0x01408000, 7})},
      {"aedat2", "#!AER-DAT2.0\r\n#End Of ASCII Header\r\n" +
                     big_endian32({0x0204, 5, 0x8000, 6, 0x0307, 7})},
      {"aedat3.1", aedat3_header +
                       aedat3_packet(1, 1, 0, words32({0x00060013, 5, 0x00060012, 6}), 1) +
                       aedat3_packet(0, 1, 0, words32({1, 7})) +
                       aedat3_packet(1, 1, 1, words32({0x00020005, 2}))},
      {"aedat4", small_aedat4(aedat4_file::none).without_table()},
      {"aedat4", small_aedat4(aedat4_file::lz4).with_table()},
      {"aedat4", small_aedat4(aedat4_file::zstd).without_table()},
      {"es", es_header(1) + bytes8({0x0B, 1, 0, 2, 0, 0xFF, 0xFE, 0x04, 3, 0, 7, 0})},
      {"es", es_header(2) + bytes8({0x16, 1, 0, 2, 0, 0xFE, 0x05, 3, 0, 7, 0, 0x04, 3, 0, 7, 0})},
      {"atis-bin", bytes8({7, 15, 0x80, 2, 0x8E, 0, 240, 0, 0, 0, 19, 18, 0, 0x0B, 0xB7})},
      {"npy", npy_file("[('x', '<u2'), ('y', '>i2'), (('a', 'p'), '|b1'), ('', '|V3'), ('n', "
                       "'<f2', (2, 2)), ('t', '<m8[us]')]",
                       "(2,)", words32({0x02000001, 1, 0, 0, 5, 0, 0x04000003, 0, 0, 0, 9, 0}))},
      {"npy", npy_file("'<f8'", "(2, 4)",
                       little_endian({0.000005, 0.000009, 1., 3., 2., 4., 1., -1.}), "True")},
      {"npy", npy_file("'<i4'", "(2, 4)", words32({1, 2, 1, 5000, 3, 4, 0, 9000}))},
      {"npz", zip_file({{"x.npy", npy_file("'u1'", "(2,)", bytes8({1, 3}))},
                        {"y.npy", npy_file("'>i2'", "(2, 1)", bytes8({0, 2, 0, 4}))},
                        {"t.npy", npy_file("'<f8'", "(2,)", little_endian({5e-6, 9e-6}))},
                        {"p.npy", npy_file("'b1'", "(2,)", bytes8({1, 0}))},
                        {"width.npy", npy_file("'u1'", "()", bytes8({34}))}})},
      {"npz",
       zip_file({{"events.npy", npy_file("'<i4'", "(1, 4)", words32({5000, 3, 4, 0}))}}, true)},
      {"text", long_text},
      {"text", "%geometry:640,480\n479,441,0,7139845\n503,443,1,7139854\n"},
      {"text", "Run 3\n\n\"\";\"Y\";X;pol;t\n;;;;ms\n0;2;1;TRUE;6,5e-02\n1;4;3;false;0,09\n"},
      {"text", "240 180\n0.003811000 96\t133 0\n0.003820001 127 171 1\n"}};
}

}  // namespace densefold::test
