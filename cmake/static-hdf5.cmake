# Debian's shared libhdf5 loads libcurl and thirty more libraries, for a driver that we never use.
# They would add 7 ms to every start, and 14 MB to a wheel. Its archive leaves that driver out.
# The same holds for conda-forge's hdf5 and hdf5-static.
#
# Where the archive links, this makes densefold::lib::hdf5 stand for it within this build. Users of
# an installed densefold::io link the shared library, which they may also use themselves.

include(CheckCXXSourceCompiles)

string(REGEX REPLACE "\\.so$" ".a" hdf5_archive ${densefold_hdf5_LIBRARY})
if(NOT EXISTS ${hdf5_archive})
  return()
endif()
set(hdf5_needs ${densefold_sz_LIBRARY} ${ZLIB_LIBRARIES} Threads::Threads ${CMAKE_DL_LIBS})

# The archive was compiled for programs, which hold their own copies of stdout and stderr. A module
# can link it once it has such copies too.
set(use_stream_copies LINKER:--wrap=stdout,--wrap=stderr,--exclude-libs,ALL)
set(stream_copies ${CMAKE_CURRENT_LIST_DIR}/stream_copies.cpp)

function(check_that_a_module_links_the_archive)
  set(CMAKE_POSITION_INDEPENDENT_CODE OFF)  # For a check, ON would mean -fPIE.
  set(CMAKE_REQUIRED_FLAGS -fPIC)
  set(CMAKE_REQUIRED_INCLUDES ${densefold_hdf5_INCLUDE_DIR})
  set(CMAKE_REQUIRED_LINK_OPTIONS -shared LINKER:--no-undefined ${use_stream_copies})
  set(CMAKE_REQUIRED_LIBRARIES ${hdf5_archive} ${hdf5_needs})
  check_cxx_source_compiles("
    #include <hdf5.h>
    #include \"${stream_copies}\"
    int main() { return H5Fopen(\"\", H5F_ACC_RDONLY, H5P_DEFAULT) < 0; }"
    DENSEFOLD_HDF5_ARCHIVE_LINKS)
endfunction()
check_that_a_module_links_the_archive()
if(NOT DENSEFOLD_HDF5_ARCHIVE_LINKS)
  return()
endif()

add_library(densefold_stream_copies STATIC ${stream_copies})
set_target_properties(densefold::lib::hdf5 PROPERTIES IMPORTED_LOCATION ${hdf5_archive})
target_link_libraries(densefold::lib::hdf5 INTERFACE ${hdf5_needs} densefold_stream_copies)
target_link_options(densefold::lib::hdf5 INTERFACE
  "$<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,MODULE_LIBRARY>:${use_stream_copies}>")
