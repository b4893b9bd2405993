// The whole public API of libengine.
#pragma once

#include "engine/activations.h"
#include "engine/array.h"
#include "engine/csv.h"
#include "engine/gradients.h"
#include "engine/graph_files.h"
#include "engine/inputs.h"
#include "engine/math.h"
#include "engine/npy.h"
#include "engine/op.h"
#include "engine/optimizers.h"
#include "engine/saved_model.h"
#include "engine/schedules.h"
#include "engine/session.h"
#include "engine/variables.h"
