// The whole public API of libengine.
#pragma once

#include "engine/activations.h"
#include "engine/array.h"
#include "engine/csv.h"
#include "engine/gradients.h"
#include "engine/graph_files.h"
#include "engine/initializers.h"
#include "engine/inputs.h"
#include "engine/math.h"
#include "engine/npy.h"
#include "engine/random.h"
#include "engine/saved_model.h"
#include "engine/session.h"
#include "engine/static_facts.h"
#include "engine/variable_scope.h"
#include "engine/variables.h"
