#include "densefold/io/array.hpp"

#include <hdf5.h>

#include "fuzz/samples.hpp"
#include "io/files.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

class number_arrays : public ::testing::Test {
 protected:
  io::array read(std::string_view contents) const {
    return io::read_array(folder.write("array", contents));
  }

  template <class Error = data_error>
  auto refuses(std::string_view contents, std::string_view phrase) const {
    return fails_with<Error>({phrase}, [&] { read(contents); });
  }

  scratch_folder folder;
};

TEST_F(number_arrays, are_the_same_in_every_form) {
  for (const std::string& file :
       {npy_file("'<i8'", "(2, 3)", bytes_of<std::int64_t>({1, 2, 3, 4, 5, -6})),
        npy_file("'<f4'", "(2, 3)", bytes_of<float>({1, 4, 2, 5, 3, -6}), "True"),
        npy_file("'>i2'", "(2, 3)",
                 bytes_of<std::uint8_t>({0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 255, 250})),
        std::string("a,b,c\r\n1,2,3\r\n\r\n4, 5, -6\r\n"),
        std::string("\xEF\xBB\xBF# 2 rows\n1 2.0 3e0 # First\n4\t5\t-6")}) {
    const io::array found = read(file);
    EXPECT_EQ(found.shape, (extents{2, 3})) << file;
    EXPECT_EQ(found.values, (std::vector<double>{1, 2, 3, 4, 5, -6})) << file;
  }
  EXPECT_EQ(read("1700000000123457").values, std::vector{1'700'000'000'123'457.0});
  EXPECT_EQ(read("").shape, (extents{0, 0}));
}

TEST_F(number_arrays, come_from_hdf5_as_dsec_stores_its_map) {
  const std::vector<float> map{0.5, 1, 2, -0.25};
  const std::array<hsize_t, 3> shape{1, 2, 2};
  const hid_t file =
      H5Fcreate((folder / "map.h5").c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  const hid_t space = H5Screate_simple(3, shape.data(), nullptr);
  const hid_t dataset =
      H5Dcreate2(file, "rectify_map", H5T_IEEE_F32LE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  H5Dwrite(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, map.data());
  for (const hid_t open : {dataset, space, file}) H5Idec_ref(open);

  const std::string contents = contents_of(folder / "map.h5");
  EXPECT_EQ(read(contents).shape, (extents{1, 2, 2}));
  EXPECT_EQ(read(contents).values, std::vector<double>(map.begin(), map.end()));
  EXPECT_TRUE(refuses(contents.substr(0, contents.size() - 4), "cut short"));
}

TEST_F(number_arrays, come_from_hdf5_with_shared_messages_and_short_addresses) {
  const std::vector<std::int32_t> stored{1, -2, 3, 4};
  const std::array<hsize_t, 1> shape{4}, chunk{3};
  const hid_t settings = H5Pcreate(H5P_FILE_CREATE), storage = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_sizes(settings, 4, 4);
  H5Pset_shared_mesg_nindexes(settings, 1);
  H5Pset_shared_mesg_index(settings, 0, H5O_SHMESG_ALL_FLAG, 0);
  H5Pset_chunk(storage, 1, chunk.data());
  H5Pset_nbit(storage);
  H5Pset_deflate(storage, 1);
  const hid_t file = H5Fcreate((folder / "a.h5").c_str(), H5F_ACC_TRUNC, settings, H5P_DEFAULT);
  const hid_t space = H5Screate_simple(1, shape.data(), nullptr);
  for (const char* name : {"a", "b"}) {
    const hid_t dataset =
        H5Dcreate2(file, name, H5T_STD_I32BE, space, H5P_DEFAULT, storage, H5P_DEFAULT);
    H5Dwrite(dataset, H5T_NATIVE_INT32, H5S_ALL, H5S_ALL, H5P_DEFAULT, stored.data());
    H5Dclose(dataset);
  }
  for (const hid_t open : {space, file, storage, settings}) H5Idec_ref(open);
  ASSERT_TRUE(mentions(contents_of(folder / "a.h5"), "SMTB"));
  EXPECT_EQ(io::read_array(folder / "a.h5").values,
            (std::vector<double>{1, 1, -2, -2, 3, 3, 4, 4}));
}

TEST_F(number_arrays, name_what_is_wrong) {
  EXPECT_TRUE(refuses("1 2\n3\n", "line 2 has nothing in column 2"));
  EXPECT_TRUE(refuses("1ms\n", R"(line 1: "1ms" is not a number)"));
  EXPECT_TRUE(refuses("1\nend\n", R"(line 2: "end" is not a number)"));
  EXPECT_TRUE(refuses(npy_file("'<i8'", "(2,)", "12345678"), "cut short"));
  EXPECT_TRUE(refuses(npy_file("'<i8'", "()", "12345678"), "0 axes"));
  EXPECT_TRUE(refuses(npy_file("'<U2'", "(1,)", "12345678"), "plain numbers"));
  EXPECT_TRUE(refuses<limit_error>(npy_file("'<i8'", "(0, 4294967296, 4294967296)", ""), "2^27"));
}

}  // namespace
}  // namespace densefold::test
