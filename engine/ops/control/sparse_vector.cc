// The radix tree behind tensor lists.
#include "engine/ops/control/sparse_vector.h"

#include <algorithm>
#include <array>
#include <utility>

namespace engine::internal {
namespace {

constexpr int kBitsPerLevel = 3;
constexpr int kFanOut = 1 << kBitsPerLevel;

using Tree = std::shared_ptr<void>;
using Children = std::array<Tree, kFanOut>;

int64_t capacity(int height) { return int64_t{1} << (kBitsPerLevel * height); }
size_t child_index(int64_t index, int height) { return index >> (kBitsPerLevel * (height - 1)) & (kFanOut - 1); }
Children& children_of(const Tree& branch) { return *static_cast<Children*>(branch.get()); }
const Tensor& tensor_of(const Tree& leaf) { return *static_cast<const Tensor*>(leaf.get()); }

bool is_bare(const Children& children) {
  return std::ranges::all_of(children, [](const Tree& child) { return child == nullptr; });
}

Tree make_branch(Children children) {
  if (is_bare(children)) return nullptr;
  return std::make_shared<Children>(std::move(children));
}

// Copies only the branches that are shared.
void put_leaf(Tree& tree, int height, int64_t index, Tree leaf) {
  if (height == 0) {
    tree = std::move(leaf);
    return;
  }
  if (tree.use_count() != 1) tree = tree ? std::make_shared<Children>(children_of(tree)) : std::make_shared<Children>();
  Children& children = children_of(tree);
  Tree& child = children[child_index(index, height)];
  put_leaf(child, height - 1, index, std::move(leaf));
  if (!child && is_bare(children)) tree = nullptr;
}

Tree truncated(const Tree& tree, int height, int64_t size) {
  if (!tree || size <= 0) return nullptr;
  if (size >= capacity(height)) return tree;
  Children children = children_of(tree);
  for (int i = 0; i < kFanOut; ++i) children[i] = truncated(children[i], height - 1, size - i * capacity(height - 1));
  return make_branch(std::move(children));
}

Tree united(const Tree& a, const Tree& b, int height, const SparseVector::Combine& combine) {
  if (!a || !b) return a ? a : b;
  if (height == 0) return std::make_shared<Tensor>(combine(tensor_of(a), tensor_of(b)));
  Children children;
  for (int i = 0; i < kFanOut; ++i) {
    children[i] = united(children_of(a)[i], children_of(b)[i], height - 1, combine);
  }
  return make_branch(std::move(children));
}

}  // namespace

const Tensor* SparseVector::find(int64_t index) const {
  if (index >= capacity(height_)) return nullptr;
  const Tree* tree = &root_;
  for (int height = height_; height > 0 && *tree; --height) tree = &children_of(*tree)[child_index(index, height)];
  return static_cast<const Tensor*>(tree->get());
}

void SparseVector::set(int64_t index, Tensor tensor) {
  while (index >= capacity(height_)) grow();
  put_leaf(root_, height_, index, tensor.has_value() ? std::make_shared<Tensor>(std::move(tensor)) : nullptr);
}

void SparseVector::truncate(int64_t size) { root_ = truncated(root_, height_, size); }

SparseVector SparseVector::unite(SparseVector a, SparseVector b, const Combine& combine) {
  while (a.height_ < b.height_) a.grow();
  while (b.height_ < a.height_) b.grow();
  a.root_ = united(a.root_, b.root_, a.height_, combine);
  return a;
}

void SparseVector::grow() {
  root_ = make_branch({std::move(root_)});
  ++height_;
}

}  // namespace engine::internal
