# Finds the libraries of the file formats, for the build and for users of a static densefold::io.
# Each becomes a target densefold::lib::NAME, listed in densefold_io_libraries, or its name is
# listed in densefold_io_missing.
#
# They are found by header and file name, since their CMake packages differ between distributions,
# or are absent, or need programs that are not installed with them.

set(densefold_io_libraries "")
set(densefold_io_library_files "")
set(densefold_io_missing "")

function(densefold_find_library name header)
  find_path(densefold_${name}_INCLUDE_DIR ${header} PATH_SUFFIXES hdf5/serial liblzf)
  find_library(densefold_${name}_LIBRARY NAMES ${ARGN} ${name} NAMES_PER_DIR)
  mark_as_advanced(densefold_${name}_INCLUDE_DIR densefold_${name}_LIBRARY)
  if(NOT densefold_${name}_INCLUDE_DIR OR NOT densefold_${name}_LIBRARY)
    set(densefold_io_missing ${densefold_io_missing} lib${name} PARENT_SCOPE)
    return()
  endif()
  set(target densefold::lib::${name})
  if(NOT TARGET ${target})
    add_library(${target} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(${target} PROPERTIES
      IMPORTED_LOCATION ${densefold_${name}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${densefold_${name}_INCLUDE_DIR})
  endif()
  set(densefold_io_libraries ${densefold_io_libraries} ${target} PARENT_SCOPE)
  set(densefold_io_library_files ${densefold_io_library_files} ${densefold_${name}_LIBRARY} PARENT_SCOPE)
endfunction()

densefold_find_library(hdf5 hdf5.h hdf5_serial)
densefold_find_library(blosc blosc.h)
densefold_find_library(bz2 bzlib.h)
densefold_find_library(deflate libdeflate.h)
densefold_find_library(lz4 lz4frame.h)
densefold_find_library(lzf lzf.h)
densefold_find_library(pugixml pugixml.hpp)
densefold_find_library(sqlite3 sqlite3.h)
densefold_find_library(sz szlib.h)
densefold_find_library(z zlib.h)
densefold_find_library(zip zip.h)
densefold_find_library(zstd zstd.h)

find_package(PNG 1.6 QUIET)
if(PNG_FOUND)
  list(APPEND densefold_io_libraries PNG::PNG)
  list(APPEND densefold_io_library_files ${PNG_LIBRARY})
else()
  list(APPEND densefold_io_missing libpng)
endif()

# Only their headers are used, so only the build needs them.
if(NOT CMAKE_FIND_PACKAGE_NAME)
  find_path(densefold_fast_float_INCLUDE_DIR fast_float/fast_float.h)
  if(NOT densefold_fast_float_INCLUDE_DIR)
    list(APPEND densefold_io_missing fast_float)
  endif()
  find_path(densefold_flatbuffers_INCLUDE_DIR flatbuffers/flatbuffers.h)
  if(NOT densefold_flatbuffers_INCLUDE_DIR)
    list(APPEND densefold_io_missing FlatBuffers)
  endif()
endif()
