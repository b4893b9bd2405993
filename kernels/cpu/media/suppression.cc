// Non-maximum suppression: taking the best box again and again, and dropping or demoting those that overlap it.
#include <algorithm>
#include <cmath>
#include <limits>
#include <queue>

#include "engine/device/kernel.h"

namespace engine::internal {
namespace {

// Either pair of opposite corners may be given.
struct Box {
  explicit Box(const float* corners)
      : top(std::min(corners[0], corners[2])),
        left(std::min(corners[1], corners[3])),
        bottom(std::max(corners[0], corners[2])),
        right(std::max(corners[1], corners[3])) {}

  float area() const { return (bottom - top) * (right - left); }

  float top, left, bottom, right;
};

float intersection_over_union(const Box& a, const Box& b) {
  if (a.area() <= 0 || b.area() <= 0) return 0;
  const float shared = std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0F) *
                       std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0F);
  return shared / (a.area() + b.area() - shared);
}

struct Candidate {
  float score;
  int32_t box;
  size_t compared = 0;  // With this many of the chosen boxes.

  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && box > other.box);
  }
};

struct Limits {
  int64_t count;
  float overlap;
  float score;
  float sigma;  // If positive, overlaps lower a score by a Gaussian instead of dropping the box.
};

std::vector<Candidate> choose(const float* boxes, std::span<const float> scores, const Limits& limits) {
  std::priority_queue<Candidate> queue;
  for (int32_t i = 0; i < std::ssize(scores); ++i) {
    if (scores[i] > limits.score) queue.push({scores[i], i});
  }
  std::vector<Candidate> chosen;
  while (!queue.empty() && std::ssize(chosen) < limits.count) {
    Candidate best = queue.top();
    queue.pop();
    const float before = best.score;
    const Box box(boxes + int64_t{4} * best.box);
    for (; best.compared < chosen.size() && best.score > limits.score; ++best.compared) {
      const float overlap = intersection_over_union(box, Box(boxes + int64_t{4} * chosen[best.compared].box));
      if (limits.sigma > 0) {
        best.score *= std::exp(-0.5F / limits.sigma * overlap * overlap);
      } else if (overlap > limits.overlap) {
        best.score = -std::numeric_limits<float>::infinity();
      }
    }
    if (best.score == before) {
      chosen.push_back(best);
    } else if (best.score > limits.score) {
      queue.push(best);
    }
  }
  return chosen;
}

// The versions of the op differ in how many of the limits are inputs, and in what they give beside the indices.
TensorKernel prepare_suppression(KernelSetup& setup) {
  const float fixed_overlap = setup.input_count() == 3 ? setup.attr<float>("iou_threshold") : 0;
  const bool pads = setup.output_count() > 1 && setup.attr<bool>("pad_to_max_output_size");
  return [fixed_overlap, pads](std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    const auto given = [&](size_t index, float otherwise) {
      return index < inputs.size() ? inputs[index].item<float>() : otherwise;
    };
    const Limits limits{inputs[2].item<int32_t>(), given(3, fixed_overlap),
                        given(4, -std::numeric_limits<float>::infinity()), given(5, 0)};
    require(limits.count >= 0, "max_output_size must not be negative");
    require(limits.overlap >= 0 && limits.overlap <= 1, "iou_threshold must be from 0 to 1, not {}", limits.overlap);
    require(limits.sigma >= 0, "soft_nms_sigma must not be negative");
    const Tensor boxes = inputs[0].cast(float32), scores = inputs[1].cast(float32);
    const std::vector<Candidate> chosen = choose(boxes.values<float>().data(), scores.values<float>(), limits);

    const Shape shape = {pads ? limits.count : std::ssize(chosen)};
    outputs[0] = Tensor(int32, shape);
    std::ranges::transform(chosen, outputs[0].values<int32_t>().begin(), &Candidate::box);
    if (outputs.size() > 1) outputs.back() = Tensor(static_cast<int32_t>(chosen.size()));
    if (outputs.size() < 3) return;
    Tensor final_scores(float32, shape);
    std::ranges::transform(chosen, final_scores.values<float>().begin(), &Candidate::score);
    outputs[1] = final_scores.cast(inputs[1].dtype());
  };
}

struct Detection {
  float score;
  int64_t kind;
  const float* corners;
};

// The boxes of one image that survive within their own class, best first.
std::vector<Detection> detect(const Tensor& boxes, const Tensor& scores, int64_t image, const Limits& limits) {
  const int64_t count = scores.shape()[1], kinds = scores.shape()[2], shapes = boxes.shape()[2];
  std::vector<Detection> found;
  std::vector<float> own_boxes(4 * count), own_scores(count);
  for (int64_t kind = 0; kind < kinds; ++kind) {
    const auto corners = [&](int64_t box) {
      return &boxes.values<float>()[4 * ((image * count + box) * shapes + kind % shapes)];
    };
    for (int64_t box = 0; box < count; ++box) {
      std::copy_n(corners(box), 4, &own_boxes[4 * box]);
      own_scores[box] = scores.values<float>()[(image * count + box) * kinds + kind];
    }
    for (const Candidate& best : choose(own_boxes.data(), own_scores, limits)) {
      found.push_back({best.score, kind, corners(best.box)});
    }
  }
  std::ranges::stable_sort(found, std::greater(), &Detection::score);
  return found;
}

TensorKernel prepare_combined_suppression(KernelSetup& setup) {
  return [shape = setup.output_shape(1), clips = setup.attr<bool>("clip_boxes")](std::span<const Tensor> inputs,
                                                                                 std::span<Tensor> outputs) {
    const Limits limits{inputs[2].item<int32_t>(), inputs[4].item<float>(), inputs[5].item<float>(), 0};
    require(limits.overlap >= 0 && limits.overlap <= 1, "iou_threshold must be from 0 to 1, not {}", limits.overlap);
    outputs[0] = Tensor(float32, {shape[0], shape[1], 4});
    outputs[1] = Tensor(float32, shape);
    outputs[2] = Tensor(float32, shape);
    outputs[3] = Tensor(int32, {shape[0]});
    for (int64_t image = 0; image < shape[0]; ++image) {
      const std::vector<Detection> found = detect(inputs[0], inputs[1], image, limits);
      const int64_t kept = std::min(std::ssize(found), shape[1]);
      outputs[3].values<int32_t>()[image] = static_cast<int32_t>(kept);
      for (int64_t i = 0, place = image * shape[1]; i < kept; ++i, ++place) {
        std::transform(found[i].corners, found[i].corners + 4, &outputs[0].values<float>()[4 * place],
                       [&](float corner) { return clips ? std::clamp(corner, 0.0F, 1.0F) : corner; });
        outputs[1].values<float>()[place] = found[i].score;
        outputs[2].values<float>()[place] = static_cast<float>(found[i].kind);
      }
    }
  };
}

}  // namespace

void register_suppression_kernels(KernelTable& table) {
  table.add({.op = "CombinedNonMaxSuppression", .prepare_tensors = prepare_combined_suppression});
  for (const char* op : {"NonMaxSuppression", "NonMaxSuppressionV2", "NonMaxSuppressionV3", "NonMaxSuppressionV4",
                         "NonMaxSuppressionV5"}) {
    table.add({.op = op, .prepare_tensors = prepare_suppression});
  }
}

}  // namespace engine::internal
