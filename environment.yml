# Builds and installs densefold without root. In a checkout:
#
#     conda env create --file environment.yml
#
# For a machine with no NVIDIA GPU, the four cuda lines can go.
name: densefold
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - numpy
  - cxx-compiler
  - cmake>=3.22
  - ninja
  - libhwy
  - libpng
  - giflib
  - zlib
  - hdf5
  - blosc
  - libaec
  - libdeflate
  - lz4-c
  - liblzf
  - zstd
  - libzip
  - bzip2
  - libsqlite
  - pugixml
  - fast_float
  - flatbuffers
  - cli11
  - tomlplusplus
  - nlohmann_json
  - cuda-version=12
  - cuda-nvcc
  - cuda-cudart-static
  - cuda-nvtx-dev
  - pip:
      - .
