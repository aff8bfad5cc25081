#pragma once

#include "densefold/bitmap.hpp"
#include "densefold/events.hpp"
