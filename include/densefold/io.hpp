#pragma once

#include "densefold/error.hpp"
#include "densefold/io/array.hpp"
#include "densefold/io/boxes.hpp"
#include "densefold/io/read.hpp"
#include "densefold/io/reader.hpp"
#include "densefold/io/time_index.hpp"
#include "densefold/io/window_reader.hpp"
#include "densefold/io/write.hpp"
