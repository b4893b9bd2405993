// Branches as ONNX's If, and loops as its Loop.
#include <algorithm>

#include "engine/core/shape_math.h"
#include "engine/io/onnx/export/prune.h"
#include "engine/io/onnx/export/translator.h"
#include "engine/io/onnx/export/writers.h"
#include "engine/ops/control/branches.h"
#include "engine/ops/control/loops.h"

namespace engine::internal::onnx_export {
namespace {

GraphWriter& writer() { return GraphWriter::current(); }

// TensorFlow's rule: a scalar holds unless it is zero, and any other tensor unless it is empty.
Term holds(const Term& condition) {
  if (condition->dtype == DType::string) refuse("on a string");
  if (condition->shape.rank() == 0) return cast(condition, boolean);
  const Term count = op("Size", {condition}, {}, int64);
  const Term first = gather(concat({reshape(cast(condition, boolean), Integers{-1}), Term(Tensor({false}))}), 0);
  return where(equal(as_scalar(dim(shape_of(condition), 0)), 0), first, count > 0).with_shape({});
}

Terms flattened(const Bundles& bundles) {
  Terms all;
  for (const Bundle& bundle : bundles) std::ranges::copy(bundle.flattened(), std::back_inserter(all));
  return all;
}

Bundles refilled(const Bundles& forms, const Terms& terms) {
  Bundles bundles;
  auto next = terms.begin();
  for (const Bundle& form : forms) bundles.push_back(form.refilled(next));
  return bundles;
}

std::vector<DType> types_of(const Terms& terms) {
  std::vector<DType> types;
  for (const Term& term : terms) types.push_back(term->dtype);
  return types;
}

Shape rank_of(const Term& term) { return Shape::unknown(term->shape.rank()); }

// Branch `first`, or else one of those after it.
Bundles write_choice(Translator& translator, const Node& node, size_t first) {
  const std::vector<FunctionRef> branches = branches_of(node);
  const auto call = [&] {
    Bundles results;
    const Outputs arguments(node.inputs.begin() + 1, node.inputs.end());
    for (const Output& result : translator.call(branches[first].get(), arguments))
      results.push_back(translator.bundle_of(result));
    return results;
  };
  if (first + 1 == branches.size()) return call();
  const Term selector = translator.bundle_of(node.inputs[0]).tensor();
  const Term condition =
      selection_of(node) == Selection::condition ? holds(selector) : equal(selector, static_cast<int64_t>(first));
  pb::GraphProto graphs[2];
  Bundles results[2];
  for (const int side : {0, 1}) {
    const GraphWriter::Subgraph inside(graphs[side]);
    results[side] = side == 0 ? call() : write_choice(translator, node, first + 1);
  }
  Terms terms[2];
  for (const int side : {0, 1}) {
    const GraphWriter::Subgraph inside(graphs[side]);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      results[side].at(i).expect_items(node.outputs[i].element_shape);
      results[side][i].adopt_form(results[1 - side].at(i));
    }
    terms[side] = flattened(results[side]);
    for (const Term& term : terms[side]) writer().add_output(term);
  }
  if (types_of(terms[0]) != types_of(terms[1])) refuse("with results of different forms");
  Terms outputs = writer().add("If", {condition}, {}, types_of(terms[0]));
  writer().attach("then_branch", graphs[0]);
  writer().attach("else_branch", graphs[1]);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (rank_of(terms[0][i]) == rank_of(terms[1][i])) outputs[i] = outputs[i].with_shape(rank_of(terms[0][i]));
  }
  return refilled(results[0], outputs);
}

class LoopWriter {
 public:
  LoopWriter(Translator& translator, const Node& node)
      : translator_(translator),
        node_(node),
        function_(node.attr<FunctionRef>("body").get()),
        infos_(loop_info(function_, node.inputs)) {}

  Bundles write() {
    for (size_t i = 0; i < infos_.size(); ++i) {
      initial_.push_back(translator_.bundle_of(node_.inputs[i]));
      if (!is_loop_invariant(function_, i)) initial_.back().expect_items(infos_[i].element_shape);
    }
    if (changes_shapes()) use_stacks_for_gradients();
    // ONNX tests first before the loop, and then at the end of each iteration.
    Terms inputs = {Term(), test(node_.inputs)};
    std::vector<DType> types;
    {
      const GraphWriter::Subgraph inside(body_);
      translate_body();
      choose_scanned_lists();
      for (const Slot& slot : slots_) {
        if (!slot.is_carried) continue;
        inputs.push_back(slot.initial);
        types.push_back(slot.initial->dtype);
      }
      declare_ends(types);
    }
    if (types.empty()) return initial_;
    const Terms outputs = writer().add("Loop", inputs, {}, types);
    writer().attach("body", body_);
    return results(outputs);
  }

 private:
  // One term of a loop variable.
  struct Slot {
    Term initial, argument, next;
    bool is_carried = true;
  };

  bool changes_shapes() const {
    for (size_t i = 0; i < infos_.size(); ++i) {
      if (infos_[i].shape != node_.input(i).shape) return true;
    }
    return false;
  }

  // What the loop keeps for its gradient may then differ in shape, which the rows of a list cannot.
  void use_stacks_for_gradients() {
    const Attr* counter = node_.find_attr(kIterationCounter);
    for (size_t i = 0; i < infos_.size() && counter != nullptr; ++i) {
      if (static_cast<int64_t>(i) > counter->as<int64_t>() && initial_[i].is_blank) initial_[i] = empty_stack();
    }
  }

  Term test(const Outputs& variables) {
    return holds(
        translator_.bundle_of(translator_.call(node_.attr<FunctionRef>("cond").get(), variables).at(0)).tensor());
  }

  void translate_body() {
    writer().add_input(int64, {});
    writer().add_input(boolean, {});
    Outputs arguments = node_.inputs;
    for (size_t i = 0; i < infos_.size(); ++i) {
      first_slots_.push_back(slots_.size());
      if (is_loop_invariant(function_, i)) continue;
      Terms terms = initial_[i].flattened();
      for (Term& term : terms) {
        const bool is_rows = initial_[i].kind == Bundle::Kind::list && &term == terms.data();
        const Shape shape = initial_[i].kind == Bundle::Kind::tensor         ? infos_[i].shape
                            : is_rows && !infos_[i].element_shape.has_rank() ? Shape::unknown()
                                                                             : rank_of(term);
        const Term argument(Term::Data{writer().unique_name(writer().prefix() + "/variable"), term->dtype, shape});
        slots_.push_back({term, argument, {}});
        term = argument;
      }
      arguments[i] = translator_.bind(infos_[i], refilled({initial_[i]}, terms)[0]);
    }
    const Outputs results = translator_.call(function_, arguments);
    for (size_t i = 0; i < infos_.size(); ++i) {
      next_.push_back(translator_.bundle_of(results.at(i)));
      if (is_loop_invariant(function_, i)) continue;
      next_[i].expect_items(infos_[i].element_shape);
      const Terms terms = next_[i].flattened();
      if (types_of(terms) != types_of(initial_[i].flattened())) refuse("with a variable that changes its form");
      for (size_t k = 0; k < terms.size(); ++k) {
        Slot& slot = slots_[first_slots_[i] + k];
        slot.next = terms[k];
        // Such as the rows of a list that is only popped, which would else be copied in each iteration.
        slot.is_carried = slot.next.is_known() || slot.next->name != slot.argument->name;
      }
    }
    goes_on_ = test(results);
  }

  // A list that each iteration writes once and nothing reads becomes scan outputs: its indices and its items. Carrying
  // its rows would take quadratic time.
  void choose_scanned_lists() {
    for (size_t i = 0; i < infos_.size(); ++i) {
      const auto& write = next_[i].last_write;
      if (is_loop_invariant(function_, i) || !write || write->index.is_known()) continue;
      if (write->rows->name == slots_[first_slots_[i]].argument->name) scanned_.push_back(i);
    }
    for (size_t count = 0; count != scanned_.size();) {
      count = scanned_.size();
      Names roots = {goes_on_->name};
      for (const size_t i : scanned_) roots.insert({next_[i].last_write->index->name, next_[i].last_write->item->name});
      for (size_t k = 0; k < slots_.size(); ++k) {
        if (std::ranges::none_of(scanned_, [&](size_t i) { return first_slots_[i] == k; }))
          roots.insert(slots_[k].next->name);
      }
      const Names needed = needed_names(body_, std::move(roots));
      std::erase_if(scanned_, [&](size_t i) { return needed.contains(slots_[first_slots_[i]].argument->name); });
    }
    for (const size_t i : scanned_) slots_[first_slots_[i]].is_carried = false;
  }

  void declare_ends(std::vector<DType>& types) {
    std::unordered_map<std::string, std::string> outer_names;
    writer().add_output(goes_on_.with_shape({}));
    for (const Slot& slot : slots_) {
      if (!slot.is_carried) {
        outer_names[slot.argument->name] = writer().name_of(slot.initial);
        continue;
      }
      set_value_info(*body_.add_input(), slot.argument->name, slot.argument->dtype, slot.argument->shape, false);
      writer().add_output(slot.next);
    }
    for (const size_t i : scanned_) {
      for (const Term& term : {next_[i].last_write->index, next_[i].last_write->item}) {
        writer().add_output(term);
        types.push_back(term->dtype);
      }
    }
    rename_values(body_, outer_names);
  }

  Bundles results(const Terms& outputs) const {
    auto output = outputs.begin();
    Terms last;
    for (const Slot& slot : slots_)
      last.push_back(slot.is_carried ? (output++)->with_shape(slot.argument->shape) : slot.initial);
    Bundles results = initial_;
    for (size_t i = 0; i < infos_.size(); ++i) {
      auto first = last.cbegin() + static_cast<int64_t>(first_slots_[i]);
      if (!is_loop_invariant(function_, i)) results[i] = next_[i].refilled(first);
    }
    for (const size_t i : scanned_) {
      const Term indices = (output++)->with_shape({-1});
      const Term items = (output++)->with_shape(concat_shapes({-1}, next_[i].last_write->item->shape));
      results[i] = with_items(initial_[i], results[i].terms[1], indices, items);
    }
    return results;
  }

  Translator& translator_;
  const Node& node_;
  const Function& function_;
  const std::vector<TensorInfo> infos_;
  pb::GraphProto body_;
  // For each loop variable.
  Bundles initial_, next_;
  std::vector<size_t> first_slots_;
  std::vector<Slot> slots_;
  std::vector<size_t> scanned_;
  Term goes_on_;
};

}  // namespace

Bundles write_branches(Translator& translator, const Node& node) { return write_choice(translator, node, 0); }

Bundles write_loop(Translator& translator, const Node& node) { return LoopWriter(translator, node).write(); }

}  // namespace engine::internal::onnx_export
