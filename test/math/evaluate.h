// Running a function of fed tensors, for the tests of arithmetic.
#pragma once

#include <functional>
#include <vector>

#include "engine/inputs.h"
#include "engine/session.h"
#include "test/support/tensors.h"

namespace engine::test {

using Values = std::vector<Value>;

// The inputs are fed, so the kernels of `options` run, and not those that fold constants.
inline Tensor evaluate(const std::vector<TensorText>& data, const std::function<Value(const Values&)>& build,
                       const SessionOptions& options = {}) {
  const Graph graph;
  const Scope scope = graph.as_default();
  Values inputs;
  std::vector<Feed> feeds;
  for (const Tensor& tensor : data) {
    inputs.push_back(placeholder(tensor.dtype(), tensor.shape()));
    feeds.push_back({inputs.back(), tensor});
  }
  return Session(graph, options).run(build(inputs), feeds);
}

// Each instruction set, on one thread and on three.
inline std::vector<SessionOptions> every_configuration() {
  std::vector<SessionOptions> all;
  for (const std::string& set : list_instruction_sets()) {
    for (const int threads : {1, 3}) all.push_back({.threads = threads, .instruction_set = set});
  }
  return all;
}

// The position in a tensor of shape `from` that a position in its broadcast to `to` stands for.
inline int64_t unbroadcast_position(int64_t position, const Shape& from, const Shape& to) {
  int64_t result = 0, stride = 1;
  for (int axis = -1; axis >= -from.rank(); stride *= from[axis], position /= to[axis], --axis) {
    if (from[axis] != 1) result += position % to[axis] * stride;
  }
  return result;
}

}  // namespace engine::test
