// On random shapes, widths and thread counts, the kernels that move elements agree with a loop over coordinates.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "engine/core/object.h"
#include "test/array/fresh_graph.h"

namespace engine::test {
namespace {

using Place = std::vector<int64_t>;
// Changes a place of the result to the place of the input that it comes from; false if it is zero instead.
using Origin = std::function<bool(Place&)>;

// A random input, which every twentieth time is large enough to be split among threads.
class Trial {
 public:
  explicit Trial(uint32_t seed) : generator_(seed), threads_(1 + seed % 3) {
    const int64_t most_elements = seed % 20 == 1 ? 120'000 : 1500;
    for (int64_t rank = between(1, 5), room = most_elements; rank > 0; --rank) {
      const int64_t choices[] = {1, 2, between(3, 5), between(6, 70)};
      dims.push_back(rank == 1 && most_elements > 1500 ? room : std::min(room, choices[between(0, 3)]));
      room /= dims.back();
    }
    std::ranges::shuffle(dims, generator_);
    const DType types[] = {uint8, int16, float32, int64};
    data_ = random_tensor(types[between(0, 3)], dims, seed, 1, 250);
    input = placeholder(data_.dtype(), dims);
  }

  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(generator_() % (high - low + 1)); }

  void check(const Value& result, const Origin& origin) const {
    Tensor expected(data_.dtype(), result.shape());
    const size_t width = size_of(data_.dtype());
    Place place(expected.rank()), source;
    for (int64_t i = 0; i < expected.size(); ++i) {
      if (origin(source = place)) {
        int64_t at = 0;
        for (size_t axis = 0; axis < dims.size(); ++axis) at = at * dims[axis] + source[axis];
        std::memcpy(static_cast<char*>(expected.data()) + i * width,
                    static_cast<const char*>(data_.data()) + at * width, width);
      }
      for (int axis = expected.rank() - 1; axis >= 0 && ++place[axis] == expected.shape()[axis]; --axis)
        place[axis] = 0;
    }
    INFO(input << " to " << result << " on " << threads_ << " threads");
    CHECK(internal::identical(Session({.threads = threads_}).run(result, {{input, data_}}), expected));
  }

  Place dims;
  Value input;

 private:
  std::mt19937 generator_;
  int threads_;
  Tensor data_;
};

void for_each_trial(const std::function<void(Trial&)>& check) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    INFO("seed " << seed);
    const FreshGraph fresh;
    Trial trial(seed);
    check(trial);
  }
}

TEST_CASE("A transposition permutes coordinates") {
  for_each_trial([](Trial& trial) {
    Place perm(trial.dims.size());
    std::iota(perm.begin(), perm.end(), 0);
    for (int64_t i = 1; i < std::ssize(perm); ++i) std::swap(perm[i], perm[trial.between(0, i)]);
    Place moved;
    trial.check(transpose(trial.input, perm), [&](Place& place) {
      moved = place;
      for (size_t i = 0; i < perm.size(); ++i) place[perm[i]] = moved[i];
      return true;
    });
  });
}

TEST_CASE_METHOD(FreshGraph, "A transposition is right when rows are a power of two apart") {
  for (const DType type : {int32, int64}) {
    const Value numbers = range(70 * 256, {}, {}, {.dtype = type});
    const Value expected = reshape(range(256), {256, 1}) + range(70) * 256;
    CHECK(difference(computed(transpose(reshape(numbers, {70, 256}))), computed(expected).cast(type)) == "");
  }
}

TEST_CASE("A strided slice steps forwards or backwards from its start") {
  for_each_trial([](Trial& trial) {
    Place starts, steps;
    std::vector<Subscript> subscripts;
    for (const int64_t dim : trial.dims) {
      steps.push_back(Place{1, 1, 1, -1, 2, -3}[trial.between(0, 5)]);
      const int64_t skipped = std::min(trial.between(0, 1), dim - 1);
      starts.push_back(steps.back() > 0 ? skipped : dim - 1 - skipped);
      subscripts.emplace_back(Slice{.start = starts.back(), .step = steps.back()});
    }
    trial.check(index(trial.input, subscripts), [&](Place& place) {
      for (size_t i = 0; i < place.size(); ++i) place[i] = starts[i] + place[i] * steps[i];
      return true;
    });
  });
}

TEST_CASE("Tiles and concatenated copies repeat their input") {
  for_each_trial([](Trial& trial) {
    const auto wrap = [&](Place& place) {
      for (size_t i = 0; i < place.size(); ++i) place[i] %= trial.dims[i];
      return true;
    };
    Place multiples;
    for (const int64_t dim : trial.dims) multiples.push_back(trial.between(1, dim == 1 ? 5 : 2));
    trial.check(tile(trial.input, multiples), wrap);
    trial.check(concat({trial.input, trial.input}, trial.between(0, std::ssize(trial.dims) - 1)), wrap);
  });
}

TEST_CASE("Padding adds zeros or a mirror image") {
  for_each_trial([](Trial& trial) {
    const auto mode = static_cast<PadMode>(trial.between(0, 2));
    const int64_t edge = mode == PadMode::symmetric ? 1 : 0;
    Place amounts;
    for (const int64_t dim : trial.dims) {
      for (int side = 0; side < 2; ++side) amounts.push_back(trial.between(0, std::min<int64_t>(2, dim - 1 + edge)));
    }
    trial.check(pad(trial.input, Tensor(amounts, {std::ssize(trial.dims), 2}), {.mode = mode}), [&](Place& place) {
      for (size_t i = 0; i < place.size(); ++i) {
        const int64_t at = place[i] - amounts[2 * i], last = trial.dims[i] - 1;
        if (mode == PadMode::constant && (at < 0 || at > last)) return false;
        place[i] = at < 0 ? -at - edge : at > last ? 2 * last - at + edge : at;
      }
      return true;
    });
  });
}

TEST_CASE("Gathering and splitting pick positions of one axis") {
  for_each_trial([](Trial& trial) {
    const int64_t axis = trial.between(0, std::ssize(trial.dims) - 1), length = trial.dims[axis];
    Place picks(trial.between(0, length + 1));
    for (int64_t& pick : picks) pick = trial.between(0, length - 1);
    trial.check(gather(trial.input, picks, {.axis = axis}), [&](Place& place) {
      place[axis] = picks[place[axis]];
      return true;
    });
    const int64_t first = trial.between(0, length);
    trial.check(split(trial.input, {first, -1}, axis)[1], [&](Place& place) {
      place[axis] += first;
      return true;
    });
  });
}

TEST_CASE_METHOD(FreshGraph, "Scattering gives the same bits on any number of threads") {
  const Value updates = placeholder(float32, {4000, 64});
  const Value sums = scatter_nd(random_tensor(int32, {4000, 1}, 1, 0, 50), updates, {50, 64});
  const std::vector<Feed> feeds = {{updates, random_tensor(float32, {4000, 64}, 2)}};
  CHECK(internal::identical(Session({.threads = 1}).run(sums, feeds), Session({.threads = 3}).run(sums, feeds)));
}

}  // namespace
}  // namespace engine::test
