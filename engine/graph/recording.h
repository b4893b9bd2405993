// Keeping the inputs of eager nodes, which otherwise forget them as soon as they have run.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/graph.h"

namespace engine::internal {

// While a thread has one of these, its eager nodes form a graph that can be differentiated. They share one flat list
// that owns the nodes, so freeing a long chain does not recurse.
class Recording {
 public:
  Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  // The thread's last one forgets everything.
  ~Recording();

  // Whether the calling thread is the one that is being recorded.
  bool is_on_this_thread() const;
  // How many the thread has.
  int count() const;
  // Forgets the nodes that have run since this began, even if other recordings go on.
  void forget();

  // The nodes with inputs that have run since this began.
  std::span<const Operation> operations() const;

  // From now on, lists the ids of the nodes whose data the thread's code looks at, and so may have branched on.
  void note_inspections();
  std::span<const int64_t> inspected() const;
  static void inspect(const Node& node);

  // Takes a node that has just run, and the values that its inputs point into.
  static void add(const Operation& operation, const std::vector<Value>& inputs);

 private:
  struct List;
  static const std::shared_ptr<List>& thread_list();

  std::shared_ptr<List> list_;
  size_t first_node_, first_input_;
  bool notes_inspections_ = false;
};

}  // namespace engine::internal
