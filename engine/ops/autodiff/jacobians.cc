// Jacobians, Hessians and their products with vectors, all made of gradients() and vectorized_map().
#include <algorithm>

#include "engine/derivatives.h"
#include "engine/graph/recording.h"
#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/autodiff/batching.h"
#include "engine/ops/composite.h"

namespace engine {

using namespace internal;

namespace {

// The unit tensors of a shape, stacked.
Value basis(const Value& dims, DType dtype) {
  const Value count = reduce_prod(dims);
  return reshape(eye(count, {.dtype = dtype}), prepend(count, dims));
}

void require_differentiable(const Value& y) {
  check_call(!is_complex(y.dtype()), "'{}' is complex; take the Jacobians of its real and imaginary parts", y.name());
  check_call(is_floating(y.dtype()), "'{}' is not differentiable: its type is {}", y.name(), y.dtype());
}

// The gradients for each of the stacked `seeds`, or an empty Value where the options ask for one.
Values pull_back(const Value& y, const Operands& xs, const Value& seeds, MissingGradient missing) {
  Values grads;
  const Values stacked = vectorized_map(
      [&](const Values& rows) {
        grads = gradients(y, xs, {.grad_ys = {rows[0]}, .missing = missing});
        Values present = grads;
        std::erase_if(present, [](const Value& grad) { return !grad.has_value(); });
        return present;
      },
      Operands{seeds});
  auto next = stacked.begin();
  for (Value& grad : grads) {
    if (grad.has_value()) grad = *next++;
  }
  return grads;
}

// The derivatives by `xs` of the sum of values[i] * weights[i], of which the empty values are left out.
Values weighted_gradients(const Values& values, const Operands& weights, const Operands& xs) {
  Operands ys;
  GradientOptions options = {.missing = MissingGradient::zeros};
  for (size_t i = 0; i < values.size(); ++i) {
    if (!values[i].has_value()) continue;
    ys.emplace_back(values[i]);
    options.grad_ys.push_back(weights[i]);
  }
  if (!ys.empty()) return gradients(ys, xs, options);
  Values none;
  for (const Operand& x : xs) none.push_back(zeros_like(x));
  return none;
}

void check_directions(const Operands& xs, const Operands& directions, std::string_view what) {
  check_call(xs.size() == directions.size(), "there are {} xs, but {} {}s", xs.size(), directions.size(), what);
  for (size_t i = 0; i < xs.size(); ++i) {
    const Value& x = Access::value_in(xs[i]);
    check_call(x.has_value() && directions[i].has_value(), "each of the xs must be a Value, and have a {}", what);
    const Value direction = convert_to_tensor(directions[i], x.dtype());
    check_call(direction.shape().is_compatible_with(x.shape()), "'{}' has shape {}, but its {} has shape {}", x.name(),
               x.shape(), what, direction.shape());
  }
}

// Calls `derive` with fn(x) and x. That x is a new value, so what `fn` captures counts as constant even if it is x.
template <class Derive>
auto of_function(const ValueFunction& fn, const Operand& at, const Derive& derive) {
  const Recording recording;
  const Value x = identity(at);
  const std::source_location where = last_call_site();
  const Value y = fn(x);
  note_call_site(where);
  return derive(y, x);
}

}  // namespace

Values jacobian(const Value& y, const Operands& xs, const DerivativeOptions& options) {
  require_differentiable(y);
  const Composite composite(y, options.name, "jacobian");
  const Value dims = shape(y);
  Values results = pull_back(y, xs, basis(dims, y.dtype()), options.missing);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].has_value()) results[i] = reshape(results[i], concat({dims, shape(xs[i])}, 0));
  }
  return composite.results(std::move(results));
}

Value batch_jacobian(const Value& y, const Operand& x, const DerivativeOptions& options) {
  require_differentiable(y);
  const Composite composite(y, options.name, "batch_jacobian");
  at_call_site([&] {
    const Shape x_shape = convert_to_tensor(x).shape();
    require_min_rank(y.shape(), 1, "y");
    require_min_rank(x_shape, 1, "x");
    merge_dims(y.shape()[0], x_shape[0], "the batch sizes of y and x");
  });
  // Rows do not mix, so one seed serves the same element of them all.
  const Value units = basis(example_shape(y), y.dtype()), count = dimension(units, 0);
  const Value seeds = broadcast_to(expand_dims(units, 1), prepend(count, shape(y)));
  const Value stacked = pull_back(y, {x}, seeds, options.missing)[0];
  if (!stacked.has_value()) return {};
  const Value row = example_shape(convert_to_tensor(x));
  const Value flat = transpose(reshape(stacked, {count, dimension(y, 0), reduce_prod(row)}), {1, 0, 2});
  return composite.result(reshape(flat, concat({shape(y), row}, 0)));
}

Value hessian(const Value& y, const Operand& x, const DerivativeOptions& options) {
  const Composite composite(y, options.name, "hessian");
  const Value gradient = gradients(y, {x}, {.missing = options.missing})[0];
  if (!gradient.has_value()) return {};
  return composite.result(jacobian(gradient, {x}, {.missing = MissingGradient::zeros})[0]);
}

// The backward pass is linear in its seeds, so its own gradient by them is the forward-mode derivative. Nothing reads
// the first pass's values, so a graph never computes them, and no op needs a second rule.
Values jvp(const Values& ys, const Operands& xs, const Operands& tangents, const DerivativeOptions& options) {
  check_call(!ys.empty(), "jvp() needs at least one y");
  const Composite composite(ys[0], options.name, "jvp");
  check_directions(xs, tangents, "tangent");
  Values seeds;
  for (const Value& y : ys) seeds.push_back(zeros_like(y));
  const Values pulled = gradients(ys, xs, {.grad_ys = seeds, .missing = options.missing});
  return composite.results(weighted_gradients(pulled, tangents, seeds));
}

Values hessian_vector_product(const Value& y, const Operands& xs, const Operands& vectors,
                              const DerivativeOptions& options) {
  const Composite composite(y, options.name, "hessian_vector_product");
  check_directions(xs, vectors, "vector");
  const Values first = gradients(y, xs, {.missing = options.missing});
  Values results = weighted_gradients(first, vectors, xs);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!first[i].has_value()) results[i] = Value();
  }
  return composite.results(std::move(results));
}

Value jacobian(const ValueFunction& fn, const Operand& x, const DerivativeOptions& options) {
  return of_function(fn, x, [&](const Value& y, const Value& at) { return jacobian(y, {at}, options)[0]; });
}

Value batch_jacobian(const ValueFunction& fn, const Operand& x, const DerivativeOptions& options) {
  return of_function(fn, x, [&](const Value& y, const Value& at) { return batch_jacobian(y, at, options); });
}

Value hessian(const ValueFunction& fn, const Operand& x, const DerivativeOptions& options) {
  return of_function(fn, x, [&](const Value& y, const Value& at) { return hessian(y, at, options); });
}

ValueAndTangent jvp(const ValueFunction& fn, const Operand& x, const Operand& tangent,
                    const DerivativeOptions& options) {
  return of_function(fn, x, [&](const Value& y, const Value& at) {
    return ValueAndTangent{y, jvp(Values{y}, Operands{at}, Operands{tangent}, options)[0]};
  });
}

Value hessian_vector_product(const ValueFunction& fn, const Operand& x, const Operand& vector,
                             const DerivativeOptions& options) {
  return of_function(fn, x, [&](const Value& y, const Value& at) {
    return hessian_vector_product(y, Operands{at}, Operands{vector}, options)[0];
  });
}

}  // namespace engine
