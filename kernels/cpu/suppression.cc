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

}  // namespace

void register_suppression_kernels(KernelTable& table) {
  for (const char* op : {"NonMaxSuppression", "NonMaxSuppressionV2", "NonMaxSuppressionV3", "NonMaxSuppressionV4",
                         "NonMaxSuppressionV5"}) {
    table.add({.op = op, .prepare_tensors = prepare_suppression});
  }
}

}  // namespace engine::internal
