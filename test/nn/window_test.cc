// Convolution and pooling, and their gradients, agree with plain loops over random geometries.
#include <array>
#include <functional>
#include <limits>

#include "engine/gradients.h"
#include "engine/nn.h"
#include "test/nn/random_cases.h"

namespace engine::test {
namespace {

using Integers = std::vector<int64_t>;

// One to three spatial axes, with random sizes, strides and padding.
struct Geometry {
  Geometry(RandomCase& test, bool is_convolution) : channels_first(test.between(0, 3) == 0), batch(test.between(1, 3)) {
    const int64_t rank = test.one_of({1, 2, 2, 2, 3});
    const int64_t mode = test.between(0, is_convolution ? 2 : 1);
    padding = mode == 1 ? nn::Padding::same : nn::Padding::valid;
    for (int64_t axis = 0; axis < rank; ++axis) {
      taps.push_back(test.between(1, 3));
      strides.push_back(test.one_of({1, 1, 2, 3, 4}));
      dilations.push_back(is_convolution ? test.one_of({1, 1, 2, 3}) : 1);
      const int64_t extent = (taps[axis] - 1) * dilations[axis] + 1;
      inputs.push_back(test.between(mode == 1 ? 1 : extent, extent + (rank == 3 ? 3 : 10)));
      std::array<int64_t, 2> pads = {};
      if (mode == 2) pads = explicit_paddings.emplace_back(std::array{test.between(0, 4), test.between(0, 4)});
      if (mode == 1) {
        const int64_t total = std::max<int64_t>(0, extent - 1 - (inputs[axis] - 1) % strides[axis]);
        pads = {total / 2, total - total / 2};
      }
      before.push_back(pads[0]);
      outputs.push_back((inputs[axis] + pads[0] + pads[1] - extent) / strides[axis] + 1);
    }
  }

  // Makes it a dense 3x3 convolution of two axes, with explicit padding.
  void make_dense(RandomCase& test) {
    padding = nn::Padding::valid;
    taps = {3, 3};
    strides = dilations = {1, 1};
    inputs = {test.between(8, 13), test.between(8, 30)};
    before = {test.between(0, 3), test.between(0, 3)};
    explicit_paddings = {{before[0], test.between(0, 3)}, {before[1], test.between(0, 3)}};
    outputs = {inputs[0] + before[0] + explicit_paddings[0][1] - 2,
               inputs[1] + before[1] + explicit_paddings[1][1] - 2};
  }

  nn::DataFormat format() const {
    return channels_first ? nn::DataFormat::channels_first : nn::DataFormat::channels_last;
  }

  Shape images(Integers sizes, int64_t channels) const {
    sizes.insert(channels_first ? sizes.begin() : sizes.end(), channels);
    sizes.insert(sizes.begin(), batch);
    return sizes;
  }

  // Where channel 0 of a pixel is, and how far apart its channels are.
  struct Pixel {
    int64_t first;
    int64_t step;
  };

  // Calls `visit(output, input, tap)` for each tap of each window that falls inside the input.
  void for_each_tap(int64_t input_channels, int64_t output_channels,
                    const std::function<void(Pixel, Pixel, int64_t)>& visit) const {
    const int64_t tap_count = Shape(taps).num_elements();
    const int64_t input_area = Shape(inputs).num_elements(), output_area = Shape(outputs).num_elements();
    const auto pixel = [&](int64_t image, int64_t at, int64_t area, int64_t channels) {
      return channels_first ? Pixel{image * area * channels + at, area} : Pixel{(image * area + at) * channels, 1};
    };
    for (int64_t index = 0; index < batch * output_area * tap_count; ++index) {
      const int64_t image = index / tap_count / output_area, output = index / tap_count % output_area;
      int64_t input = 0, step = 1, position = output, tap = index % tap_count;
      bool is_inside = true;
      for (size_t axis = inputs.size(); axis-- > 0;) {
        const int64_t at = position % outputs[axis] * strides[axis] + tap % taps[axis] * dilations[axis] - before[axis];
        is_inside &= at >= 0 && at < inputs[axis];
        input += at * step;
        step *= inputs[axis];
        position /= outputs[axis];
        tap /= taps[axis];
      }
      if (!is_inside) continue;
      visit(pixel(image, output, output_area, output_channels), pixel(image, input, input_area, input_channels),
            index % tap_count);
    }
  }

  bool channels_first;
  int64_t batch;
  nn::Padding padding;
  Integers taps, strides, dilations, inputs, outputs, before;
  std::vector<std::array<int64_t, 2>> explicit_paddings;
};

using Pixel = Geometry::Pixel;

void check_convolution(RandomCase& test, int64_t groups, int64_t inputs, int64_t outputs, bool is_dense = false) {
  Geometry geometry(test, true);
  if (is_dense) geometry.make_dense(test);
  CAPTURE(groups, inputs, outputs, geometry.inputs, geometry.taps, geometry.strides, geometry.dilations,
          geometry.before);
  Shape filter_shape = geometry.taps;
  filter_shape.push_back(inputs);
  filter_shape.push_back(groups * outputs);
  const auto x = test.input(geometry.images(geometry.inputs, groups * inputs)), w = test.input(filter_shape);
  const auto dy = test.input(geometry.images(geometry.outputs, groups * outputs));

  std::vector<double> y(dy.elements.size()), dx(x.elements.size()), dw(w.elements.size());
  geometry.for_each_tap(groups * inputs, groups * outputs, [&](Pixel to, Pixel from, int64_t tap) {
    for (int64_t o = 0; o < groups * outputs; ++o) {
      for (int64_t i = 0; i < inputs; ++i) {
        const int64_t at_x = from.first + (o / outputs * inputs + i) * from.step, at_y = to.first + o * to.step;
        const int64_t at_w = (tap * inputs + i) * groups * outputs + o;
        y[at_y] += x.elements[at_x] * w.elements[at_w];
        dx[at_x] += dy.elements[at_y] * w.elements[at_w];
        dw[at_w] += dy.elements[at_y] * x.elements[at_x];
      }
    }
  });

  const auto convolve = std::array{nn::conv1d, nn::conv2d, nn::conv3d}[geometry.taps.size() - 1];
  const Value output =
      convolve(x.value, w.value,
               {geometry.strides, geometry.padding, geometry.explicit_paddings, geometry.dilations, geometry.format()});
  REQUIRE(output.shape() == dy.value.shape());
  const std::vector<Value> grads = gradients(output, {x.value, w.value}, {.grad_ys = {dy.value}});
  test.check(output, y);
  test.check(grads[0], dx);
  test.check(grads[1], dw);
}

TEST_CASE("Convolutions and both their gradients are right for any strides, dilations, padding and groups") {
  for (uint32_t seed = 0; seed < 80; ++seed) {
    RandomCase test(seed);
    const int64_t groups = test.one_of({1, 1, 2, 3}), inputs = test.one_of({1, 3, 18});
    check_convolution(test, groups, inputs, test.one_of({1, 2, 16, 21}));
  }
}

TEST_CASE("So are those with enough channels to be packed") {
  for (uint32_t seed = 0; seed < 6; ++seed) {
    RandomCase test(seed);
    check_convolution(test, 1, 70, 80);
  }
}

TEST_CASE("So are dense 3x3 ones, which take Winograd's method") {
  for (uint32_t seed = 0; seed < 15; ++seed) {
    RandomCase test(seed);
    const int64_t inputs = test.one_of({16, 17, 19, 70});
    check_convolution(test, 1, inputs, test.one_of({16, 35}), true);
  }
}

TEST_CASE("So are depthwise ones") {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    RandomCase test(seed);
    check_convolution(test, test.one_of({2, 16, 37, 200}), 1, 1);
  }
}

TEST_CASE("Pooling ignores the padding, and the gradient of a maximum goes to the first of equals") {
  for (uint32_t seed = 0; seed < 50; ++seed) {
    RandomCase test(seed);
    const Geometry geometry(test, false);
    const int64_t channels = test.one_of({1, 5, 16, 150});
    CAPTURE(channels, geometry.inputs, geometry.taps, geometry.strides, geometry.before);
    const auto x = test.input(geometry.images(geometry.inputs, channels));
    const auto dy = test.input(geometry.images(geometry.outputs, channels));
    const auto for_each_element = [&](const std::function<void(int64_t, int64_t)>& visit) {
      geometry.for_each_tap(channels, channels, [&](Pixel to, Pixel from, int64_t) {
        for (int64_t c = 0; c < channels; ++c) visit(to.first + c * to.step, from.first + c * from.step);
      });
    };

    std::vector<double> largest(dy.elements.size(), -std::numeric_limits<double>::infinity());
    std::vector<double> counts(largest.size()), means(largest.size());
    std::vector<double> of_largest(x.elements.size()), of_means(x.elements.size());
    Integers winners(largest.size());
    for_each_element([&](int64_t to, int64_t from) {
      ++counts[to];
      if (x.elements[from] <= largest[to]) return;
      largest[to] = x.elements[from];
      winners[to] = from;
    });
    for_each_element([&](int64_t to, int64_t from) {
      means[to] += x.elements[from] / counts[to];
      of_means[from] += dy.elements[to] / counts[to];
      if (from == winners[to]) of_largest[from] += dy.elements[to];
    });

    const nn::PoolOptions options = {geometry.taps, geometry.strides, geometry.padding, geometry.format()};
    const Value max_pooled = nn::max_pool(x.value, options), averaged = nn::avg_pool(x.value, options);
    test.check(max_pooled, largest);
    test.check(gradients(max_pooled, {x.value}, {.grad_ys = {dy.value}})[0], of_largest);
    test.check(averaged, means, 1e-6);
    test.check(gradients(averaged, {x.value}, {.grad_ys = {dy.value}})[0], of_means, 1e-6);
  }
}

}  // namespace
}  // namespace engine::test
