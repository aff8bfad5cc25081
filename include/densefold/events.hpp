#pragma once

#include "densefold/error.hpp"
#include "densefold/events/decoder.hpp"
#include "densefold/events/frames.hpp"
#include "densefold/events/raw.hpp"
#include "densefold/events/sensor.hpp"
#include "densefold/events/stream.hpp"
#include "densefold/events/table.hpp"
#include "densefold/events/time_surface.hpp"
#include "densefold/events/voxel_grid.hpp"
