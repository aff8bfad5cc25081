# pip cannot install C++ libraries. Say at once all that is missing, and how to get it.

include(${PROJECT_SOURCE_DIR}/cmake/io-libraries.cmake)
set(missing ${densefold_io_missing})
foreach(library hwy tomlplusplus CLI11 nlohmann_json GIF)
  find_package(${library} QUIET)
  if(NOT ${library}_FOUND)
    list(APPEND missing ${library})
  endif()
endforeach()
if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR "Building densefold needs C++ libraries that are missing: ${missing}.
On Debian or Ubuntu:
    sudo apt install nlohmann-json3-dev lib{hwy,tomlplusplus,cli11,png,gif,hdf5,blosc,deflate,lz4,lzf,zstd,zip,pugixml,flatbuffers,fast-float,aec,bz2,sqlite3}-dev
Without root, in a conda environment (or see environment.yml):
    conda install -c conda-forge cxx-compiler libhwy tomlplusplus cli11 nlohmann_json libpng giflib zlib hdf5 blosc libdeflate lz4-c liblzf zstd libzip bzip2 libsqlite libaec pugixml flatbuffers fast_float
Then run pip again. Only the build needs them: the wheel does not.")
endif()
