// Writes a fused program in the terms of cuda/kernels/fused.h. A thread makes all its loads before its first store,
// so they are under way together, and a variable may be read from its own memory.
#include "cuda/launch/fused_source.h"

#include <algorithm>
#include <bit>
#include <map>

#include "cuda/launch/work.h"

namespace engine::internal::gpu {
namespace {

using Store = FusedProgram::Store;

std::string type_name(DType type) {
  if (is_integer(type)) return text("{}_t", type);
  return type == float32    ? "float"
         : type == float64  ? "double"
         : type == float16  ? "Half"
         : type == bfloat16 ? "BrainFloat"
                            : "bool";
}

std::string formula_of(const Node& node) {
  if (node.type == "Cast") return text("ConvertTo<{}>", type_name(node.outputs[0].dtype));
#define ENGINE_ROW(op, Formula, domain, ...) {#op, #Formula},
  static constexpr std::pair<const char*, const char*> kFormulas[] = {ENGINE_ELEMENT_OPS(ENGINE_ROW)};
#undef ENGINE_ROW
  for (const auto& [op, formula] : kFormulas) {
    if (node.type == op) return text("scalar::{}", formula);
  }
  fail(ErrorCode::internal, "the op {} has no formula for the GPU", node.type);
}

class Writer {
 public:
  Writer(const FusedProgram& program, const NodeView& node)
      : program_(program), packed_(program.count % kAtOnce == 0 && summed_row_length(program) % kAtOnce == 0) {
    for (const FusedProgram::Load& load : program.loads) add_load(load, node.input_type(load.input));
    for (const FusedProgram::Instruction& instruction : program.instructions) add_instruction(instruction);
    for (size_t i = 0; i < program.stores.size(); ++i) add_store(program.stores[i], program.loads.size() + i);
  }

  FusedSource finish() && {
    const size_t buffers = program_.loads.size() + program_.stores.size();
    const bool updates = std::ranges::any_of(program_.stores, &Store::updates);
    std::string source = text(R"(#include "cuda/kernels/fused.h"
using namespace engine::internal;
using namespace engine::internal::gpu;
struct Parameters {{
  FusedRows rows;
  const Fault* fault;
  void* buffers[{}];
{}}};
extern "C" ENGINE_KERNEL(generated, Parameters) {{
{}{}  Walk<{}> walk(p.rows);
  for (; walk.start_row(); walk.next_row()) {{
{}    for (; walk.has_elements(); walk.next_elements()) {{
{}{}{}    }}
{}  }}
{}}}
)",
                              buffers, terms_.empty() ? "" : text("  BroadcastTerm terms[{}];\n", terms_.size()),
                              updates ? "  const bool may_update = !has_failed(p.fault);\n" : "", before_rows_, packed_,
                              before_row_, loads_, instructions_, stores_, after_row_, after_rows_);
    const size_t bytes = sizeof(FusedRows) + (1 + buffers) * sizeof(void*) + terms_.size() * sizeof(BroadcastTerm);
    return {std::move(source), std::move(terms_), bytes};
  }

 private:
  void add_load(const FusedProgram::Load& load, DType dtype) {
    const size_t value = types_.size();
    const std::string& type = types_.emplace_back(type_name(dtype));
    if (load.from.num_elements() == program_.count) {
      loads_ += text("      const auto v{0} = walk.read<{1}>(p.buffers[{0}]);\n", value, type);
    } else if (load.from.num_elements() == 1) {
      before_rows_ += text("  const auto v{0} = repeat(*static_cast<const {1}*>(p.buffers[{0}]));\n", value, type);
    } else {
      const std::vector<BroadcastTerm> terms = broadcast_terms(load.from, load.to);
      const auto [first, is_new] = first_terms_.try_emplace(text("{}{}", load.from, load.to), terms_.size());
      if (is_new) terms_.insert(terms_.end(), terms.begin(), terms.end());
      const bool repeats = terms[0].below.value > 1;
      packed_ &= (repeats ? terms[0].below : terms[0].count).value % kAtOnce == 0;
      loads_ += text("      const auto v{0} = walk.read_broadcast<{1}, {2}, {3}>(p.buffers[{0}], p.terms + {4});\n",
                     value, type, terms.size(), repeats, first->second);
    }
  }

  void add_instruction(const FusedProgram::Instruction& instruction) {
    const Node& node = *instruction.node;
    const size_t value = types_.size();
    const std::string& type = types_.emplace_back(type_name(node.outputs[0].dtype));
    std::string operands;
    for (const int operand : instruction.operands) operands += text("{}v{}", operands.empty() ? "" : ", ", operand);
    if (const Attr* alpha = node.find_attr("alpha"))
      operands += text(", repeat<{}>(__uint_as_float({:#x}))", type, std::bit_cast<uint32_t>(alpha->as<float>()));
    instructions_ += text("      const auto v{} = apply<{}, {}>({});\n", value, type, formula_of(node), operands);
  }

  void add_store(const Store& store, size_t buffer) {
    const std::string& type = types_[store.value];
    if (store.reduces()) {
      const bool is_whole = store.row_length == program_.count;
      const char* indent = is_whole ? "  " : "    ";
      (is_whole ? before_rows_ : before_row_) += text("{}{} sum{} = 0;\n", indent, type, buffer);
      stores_ += text("      sum{} += walk.sum(v{});\n", buffer, store.value);
      (is_whole ? after_rows_ : after_row_) +=
          text("{0}walk.write_{1}_sum(p.buffers[{2}], sum{2}, {3});\n", indent, is_whole ? "block" : "row", buffer,
               store.kind == Store::Kind::mean);
      return;
    }
    std::string value = text("v{}", store.value);
    if (store.kind == Store::Kind::add || store.kind == Store::Kind::subtract) {
      loads_ += text("      const auto old{0} = walk.read<{1}>(p.buffers[{0}]);\n", buffer, type);
      value =
          text("apply<{}, scalar::{}>(old{}, {})", type, store.kind == Store::Kind::add ? "Add" : "Sub", buffer, value);
    }
    stores_ +=
        text("      {}walk.write(p.buffers[{}], {});\n", store.updates() ? "if (may_update) " : "", buffer, value);
  }

  const FusedProgram& program_;
  bool packed_;
  std::vector<std::string> types_;  // By value.
  std::vector<BroadcastTerm> terms_;
  std::map<std::string, size_t> first_terms_;  // Loads that are broadcast alike share theirs.
  std::string before_rows_, before_row_, loads_, instructions_, stores_, after_row_, after_rows_;
};

}  // namespace

std::vector<BroadcastTerm> broadcast_terms(const Shape& from, const Shape& to) {
  std::vector<BroadcastTerm> terms;
  int64_t below = 1, stride = 1;
  for (int back = 1; back <= from.rank(); below *= to[-back], stride *= from[-back], ++back) {
    if (from[-back] == 1) continue;
    if (terms.empty() || terms.back().below.value * terms.back().count.value != below)
      terms.push_back({divisor(below), divisor(1), stride});
    terms.back().count = divisor(terms.back().count.value * from[-back]);
  }
  return terms;
}

int64_t summed_row_length(const FusedProgram& program) {
  for (const Store& store : program.stores) {
    if (store.reduces() && store.row_length != program.count) return store.row_length;
  }
  return 0;
}

FusedSource fused_source(const FusedProgram& program, const NodeView& node) { return Writer(program, node).finish(); }

std::span<const SourceFile> fused_headers() {
  static const std::vector<SourceFile> headers = [] {
    std::vector<SourceFile> files = {
#include "cuda/launch/embedded_headers.inc"
    };
    const char* const standard =
        std::ranges::find(files, std::string_view("cuda/kernels/standard_library.h"), &SourceFile::name)->text;
    for (const char* name : {"cmath", "cstdint", "type_traits"}) files.push_back({name, standard});
    return files;
  }();
  return headers;
}

}  // namespace engine::internal::gpu
