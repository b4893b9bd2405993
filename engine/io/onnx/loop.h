// The one loop behind Loop, Scan and the ops on sequences.
#pragma once

#include <functional>
#include <vector>

#include "engine/graph.h"

namespace engine::internal::onnx {

struct Iteration {
  // A boolean scalar, or empty to go on.
  Value goes_on;
  std::vector<Value> states;
  // Each is appended to a list.
  std::vector<Value> items;
};

// Takes the int64 number of the iteration and the states. It may be called more than once.
using LoopStep = std::function<Iteration(const Value& number, const std::vector<Value>& states)>;

struct Collected {
  Value list;
  DType dtype;
  Shape item_shape;

  // The items along a new first axis.
  Value stacked() const;
};

struct LoopResult {
  std::vector<Value> states;
  std::vector<Collected> lists;
};

// Runs at most `limit` iterations, an int64 scalar, and none unless `starts`. Either may be empty. A state may change
// its shape.
LoopResult build_loop(const Value& limit, const Value& starts, const std::vector<Value>& states, const LoopStep& step);

}  // namespace engine::internal::onnx
