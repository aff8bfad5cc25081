#pragma once

// Every other header includes this one. A missing file stops the compiler at once, where
// #error would be followed by hundreds more.
#if __cplusplus < 202002L
#include "densefold needs C++20: compile with -std=c++20"
#endif

// The version of these headers. Before 1.0, a new minor version may change the API.
#define DENSEFOLD_VERSION_MAJOR 0
#define DENSEFOLD_VERSION_MINOR 2
#define DENSEFOLD_VERSION_PATCH 0

/// As one number, for #if: 0.2.0 is 200, and 1.0.0 is 10000.
#define DENSEFOLD_VERSION \
  (DENSEFOLD_VERSION_MAJOR * 10000 + DENSEFOLD_VERSION_MINOR * 100 + DENSEFOLD_VERSION_PATCH)
