// The whole public API of libengine.
#pragma once

#include "engine/array.h"
#include "engine/activations.h"
#include "engine/csv.h"
#include "engine/gradients.h"
#include "engine/inputs.h"
#include "engine/math.h"
#include "engine/session.h"
#include "engine/variables.h"
