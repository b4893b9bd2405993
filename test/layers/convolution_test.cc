// Grouped, one-dimensional and transposed convolution layers.
#include "engine/array.h"
#include "engine/gradients.h"
#include "engine/layers.h"
#include "engine/math.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

using namespace layers;

TEST_CASE_METHOD(InGraph, "Each group of a Conv2D convolves its own channels, inside its explicit padding") {
  const Value images = constant(random_tensor(float32, {2, 5, 4, 6}, 1));
  const Conv2D layer(4, {3, 2}, {.explicit_paddings = {{1, 0}, {2, 1}}, .groups = 2});
  const Value output = layer(images);
  const Variable kernel = layer.variables()[0];
  CHECK(kernel.shape() == Shape{3, 2, 3, 4});
  const auto halves = split(pad(images, {{0, 0}, {1, 0}, {2, 1}, {0, 0}}), 2, 3), kernels = split(kernel, 2, 3);
  session.run(global_variables_initializer());
  const Value expected = concat({nn::conv2d(halves[0], kernels[0]), nn::conv2d(halves[1], kernels[1])}, 3);
  CHECK(difference(session.run(output), session.run(expected)) == "");
  CHECK_FAILS(Conv2D(4, {1}, {.groups = 3}), "4 filters cannot be split into 3 groups");
  CHECK_FAILS(Conv2D(4, {1}, {.groups = 4})(images), "6 channels cannot be split into 4 groups");
  CHECK_FAILS(Conv2D(4, {1}, {.groups = 0}), "groups must be");
}

TEST_CASE_METHOD(InGraph, "A Conv1D that is padded at the start sees only the past") {
  const Conv1D layer(2, 2,
                     {.dilations = {2},
                      .activation = negative,
                      .kernel_initializer = ones_initializer(),
                      .bias_initializer = ones_initializer(),
                      .explicit_paddings = {{2, 0}},
                      .groups = 2});
  const Value output = layer(parse_tensor("(1,4,2) [1 10 2 20 3 30 4 40]"));
  session.run(global_variables_initializer());
  CHECK(layer.name() == "conv1d");
  CHECK(difference(session.run(output), "(1,4,2) [-2 -11 -3 -21 -5 -41 -7 -61]") == "");
}

TEST_CASE_METHOD(InGraph, "Conv2DTranspose is the gradient of the convolution with the same options") {
  const std::vector<std::pair<Conv2DTransposeOptions, Shape>> cases = {
      {{}, {2, 5, 5, 6}},
      {{.strides = {2, 3}, .padding = nn::Padding::same}, {2, 6, 12, 6}},
      {{.strides = {2}, .dilations = {2, 1}, .groups = 2}, {2, 9, 8, 6}},
      {{.strides = {2, 3}, .explicit_paddings = {{1, 1}, {0, 1}}, .output_padding = {1, 2}}, {2, 6, 12, 6}},
  };
  const Tensor data = random_tensor(float32, {2, 3, 4, 4}, 2);
  for (const auto& [options, shape] : cases) {
    const Conv2DTranspose layer(6, {3, 2}, options);
    const Value fed = placeholder(float32, {-1, -1, -1, 4}), fixed = layer(data), large = zeros(shape);
    CHECK(fixed.shape() == shape);
    CHECK(layer(placeholder(float32, {-1, 3, 4, 4})).shape() == Shape{-1, shape[1], shape[2], 6});
    CHECK(layer(fed).shape() == Shape{-1, -1, -1, 6});
    const Value small = nn::conv2d(large, layer.variables()[0],
                                   {options.strides, options.padding, options.explicit_paddings, options.dilations});
    session.run(global_variables_initializer());
    const Tensor expected = session.run(gradients(reduce_sum(small * data), {large})[0]);
    CHECK(difference(session.run(fixed), expected) == "");
    CHECK(difference(session.run(layer(fed), {{fed, data}}), expected) == "");
  }
  CHECK_FAILS(Conv2DTranspose(1, {3}, {.output_padding = {1}}), "below the stride");
}

}  // namespace
}  // namespace engine::test
