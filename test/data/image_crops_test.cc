// Crops and flips.
#include "engine/image_crops.h"

#include <set>

#include "engine/gradients.h"
#include "engine/math.h"
#include "test/data/support.h"

namespace engine::test {
namespace {

Tensor numbered(const Shape& shape) { return Tensor(up_to(shape.num_elements()), shape).cast(uint8); }

TEST_CASE_METHOD(InGraph, "Flips and crops take an image or a batch, of a known shape or not") {
  for (const Shape& whole : {Shape{2, 3, 1}, Shape{1, 2, 3, 1}}) {
    for (const Shape& declared : {whole, Shape::unknown(whole.rank()), Shape::unknown()}) {
      const Value images = placeholder(uint8, declared);
      const auto numbers = [&](const Value& result) {
        const Tensor tensor = session.run(result, {{images, numbered(whole)}});
        CHECK(tensor.rank() == whole.rank());
        if (declared == whole) CHECK(result.shape() == tensor.shape());
        return tensor.to_vector<int64_t>();
      };
      CHECK(numbers(image::flip_left_right(images)) == Numbers{2, 1, 0, 5, 4, 3});
      CHECK(numbers(image::flip_up_down(images)) == Numbers{3, 4, 5, 0, 1, 2});
      CHECK(numbers(image::crop_to_bounding_box(images, 1, 1, 1, 2)) == Numbers{4, 5});
      CHECK(numbers(image::central_crop(images, 0.3)) == Numbers{1, 4});
      CHECK(numbers(image::central_crop(images, 1)) == up_to(6));
      CHECK(numbers(image::random_flip_left_right(images)).size() == 6);
      CHECK(numbers(image::random_crop(images, whole)) == up_to(6));
    }
  }
}

TEST_CASE_METHOD(InGraph, "Each image of a batch is flipped whole or not at all, about half of them") {
  const Tensor batch = Tensor::stack(std::vector(400, numbered({2, 2, 1})));
  const std::pair<Value, Numbers> flips[] = {{image::random_flip_left_right(batch, {.seed = 1}), {1, 0, 3, 2}},
                                             {image::random_flip_up_down(batch, {.seed = 2}), {2, 3, 0, 1}}};
  for (const auto& [images, mirrored] : flips) {
    int flipped = 0;
    for (const Tensors& element : data::from_tensor_slices({session.run(images)}).iterator()) {
      const Numbers pixels = element[0].to_vector<int64_t>();
      REQUIRE((pixels == mirrored || pixels == up_to(4)));
      flipped += pixels == mirrored ? 1 : 0;
    }
    CHECK(std::abs(flipped - 200) < 40);
  }
}

TEST_CASE_METHOD(InGraph, "A random crop comes from every place, and from the same one for one seed") {
  const Tensor whole = numbered({3, 4, 1});
  const Value crop = image::random_crop(whole, {2, 2, -1}, {.seed = 3});
  const Value twin = image::random_crop(whole, {2, 2, 1}, {.seed = 3});
  CHECK(twin.shape() == Shape{2, 2, 1});
  std::set<int64_t> corners;
  for (int i = 0; i < 100; ++i) {
    const Results results = session.run({.fetches = {crop, twin}});
    const int64_t corner = results[0].to_vector<int64_t>()[0];
    REQUIRE(results[0].to_vector<int64_t>() == Numbers{corner, corner + 1, corner + 4, corner + 5});
    REQUIRE(difference(results[1], results[0]) == "");
    corners.insert(corner);
  }
  CHECK(corners == std::set<int64_t>{0, 1, 2, 4, 5, 6});
}

TEST_CASE_METHOD(InGraph, "Gradients flow through flips and crops") {
  const Value images = constant(parse_tensor("(1,3,1) [1 2 3]"));
  const Value kept = image::crop_to_bounding_box(image::flip_left_right(images), 0, 0, 1, 2);
  const Value loss = reduce_sum(square(image::random_flip_left_right(image::random_crop(kept, {1, 2, 1}))));
  CHECK(difference(session.run(gradients(loss, {images})[0]), "(1,3,1) [0 4 6]") == "");
}

TEST_CASE_METHOD(InGraph, "A crop that leaves the image, and a tensor that is no image, are refused") {
  const Tensor whole = numbered({2, 3, 1});
  CHECK_FAILS(image::flip_left_right(numbered({2, 3})), "an HWC image or an NHWC batch, not the shape [2,3]");
  CHECK_FAILS(image::central_crop(whole, 0), "central_fraction must be above 0");
  CHECK_FAILS(image::crop_to_bounding_box(whole, 0.5, 0, 1, 1), "must be an integer");
  CHECK_FAILS(image::random_crop(whole, {1, 1}), "a size for each axis");
  CHECK_FAILS(session.run(image::crop_to_bounding_box(whole, 1, 0, 2, 1)), "'crop_to_bounding_box_1'");
  CHECK_FAILS(session.run(image::random_crop(whole, {3, 1, 1})), "'random_crop_1'");
}

}  // namespace
}  // namespace engine::test
