// The names that the manual's code blocks use without declaring them.
#pragma once

#include <engine/engine.h>

#include <iostream>

namespace manual {

using namespace engine;
using namespace engine::layers;
using namespace std::chrono_literals;

extern Value a, b, u, w, x, y, bias, cost, filters, first_state, hidden, images, inputs, labels, lengths, logits, loss,
    weights;
extern std::vector<Value> earlier_state;
extern Operation descend;
extern Session session;
extern std::vector<Feed> batch;
extern Tensor xs, ys, paths, pixels, classes;
extern data::Dataset batches, dataset, examples;
extern summary::Writer log;
extern int64_t count, epoch, steps;
extern Callable step;

}  // namespace manual
