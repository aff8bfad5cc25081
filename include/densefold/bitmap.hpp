#pragma once

#include "densefold/bitmap/batch.hpp"
#include "densefold/bitmap/bits.hpp"
#include "densefold/bitmap/fold.hpp"
#include "densefold/bitmap/index.hpp"
#include "densefold/bitmap/model.hpp"
#include "densefold/bitmap/prompt.hpp"
#include "densefold/bitmap/rows.hpp"
#include "densefold/bitmap/shape.hpp"
#include "densefold/bitmap/view.hpp"
#include "densefold/error.hpp"
