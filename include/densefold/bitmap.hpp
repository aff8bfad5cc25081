#pragma once

#include "densefold/bitmap/shape.hpp"
#include "densefold/error.hpp"
