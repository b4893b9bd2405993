// The model of first_call_names.ckpt, which release 0.1 saved after three steps. At each level, its layers are called
// in the opposite order to that of their construction.
#pragma once

#include "engine/inputs.h"
#include "engine/layers.h"
#include "engine/math.h"
#include "engine/optimizers.h"

namespace engine::test {

class GatedBlock : public layers::Layer {
 public:
  GatedBlock() : Layer("block") {}

 private:
  Value call(const Value& input, layers::Mode mode) const override {
    const Value raised = dropout_(norm_(up_(input), mode), mode);
    return sigmoid(gate_(input)) * raised;
  }
  layers::Dense gate_{2}, up_{2};
  layers::BatchNorm norm_{{.momentum = 0.5}};
  layers::Dropout dropout_{0.25};
};

struct FirstCallModel {
  Value operator()(layers::Mode mode) const {
    return last(outer(inner(first(constant({{1.0, 2.0}, {-3.0, 0.5}, {4.0, -1.0}})), mode), mode));
  }
  Operation descend() const { return optimizer.minimize(reduce_sum(square((*this)(layers::Mode::training)-1))); }

  layers::Dense last{2};
  GatedBlock outer, inner;
  layers::Dense first{2};
  train::Momentum optimizer{0.01, 0.9};
};

}  // namespace engine::test
