# pip cannot install C++ libraries. Say at once all that is missing, and how to get it.

set(missing "")
foreach(library hwy PNG CLI11 nlohmann_json)
  find_package(${library} QUIET)
  if(NOT ${library}_FOUND)
    list(APPEND missing ${library})
  endif()
endforeach()
if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR "Building densefold needs C++ libraries that are missing: ${missing}.
On Debian or Ubuntu:
    sudo apt install libhwy-dev libpng-dev libcli11-dev nlohmann-json3-dev
Without root, in a conda environment (or see environment.yml):
    conda install -c conda-forge cxx-compiler libhwy libpng zlib cli11 nlohmann_json
Then run pip again. Only the build needs them: the wheel does not.")
endif()
