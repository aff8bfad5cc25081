#pragma once

#include "densefold/bitmap.hpp"
#include "densefold/events.hpp"
#include "densefold/server.hpp"
