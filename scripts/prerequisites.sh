# shellcheck shell=bash disable=SC2034
# What ./dev needs on the machine, and how it gets it.

build_packages=(g++ cmake ninja-build libhwy-dev libtomlplusplus-dev libcli11-dev nlohmann-json3-dev
  lib{png,gif,hdf5,aec,blosc,bz2,deflate,lz4,lzf,zstd,zip,sqlite3,pugixml,flatbuffers,fast-float}-dev)
bench_packages=(libbenchmark-dev)
test_packages=("${bench_packages[@]}" libgtest-dev ccache time)
consumer_packages=(clang-22 jq pkgconf)
# Version 22 leaves the standard headers alone, and so takes a quarter of the time.
lint_packages=(clang-format-19 clang-tidy-22 shellcheck jq)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "No apt-get here, so these, or their equivalents, must be installed already: $*" >&2
    return
  fi
  local missing=()
  for package; do
    if [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  if ((${#missing[@]} == 0)); then return; fi
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Debian 12 has no ruff, so both come as wheels, into build/. NumPy is for its types.
install_python_linters() {
  local tools=$PWD/build/python-linters
  if [[ ! -x $tools/bin/mypy || ! -x $tools/bin/ruff || ! -x $tools/bin/numpy-config ]]; then
    install_packages python3-venv
    python3 -m venv "$tools"
    "$tools/bin/pip" install --quiet --disable-pip-version-check --no-compile \
      'ruff==0.17.*' 'mypy==2.5.*' 'numpy==2.4.*'
  fi
  PATH=$tools/bin:$PATH
}

# Without a toolkit, takes NVIDIA's own wheels of one into build/. No GPU or driver is needed.
find_or_install_cuda() {
  if command -v nvcc >/dev/null || [[ -n ${CUDAToolkit_ROOT:-} || -x /usr/local/cuda/bin/nvcc ]]; then
    return
  fi
  local wheels=$PWD/build/cuda-toolkit
  local toolkit=$wheels/nvidia/cu13
  if [[ ! -e $toolkit/lib64 || ! -d $toolkit/include/nvtx3 ]]; then
    install_packages python3-pip
    echo "Installing the CUDA 13.0 compiler into $wheels" >&2
    python3 -m pip install --quiet --upgrade --target "$wheels" \
      nvidia-{cuda-nvcc,cuda-crt,cuda-runtime,cuda-cccl,nvtx,nvvm}'==13.0.*'
    # The wheels lack two names that nvcc and CMake look for.
    ln -sf libcudart.so.13 "$toolkit/lib/libcudart.so"
    ln -sfn lib "$toolkit/lib64"
  fi
  export PATH=$toolkit/bin:$PATH
}
