// Kernels of the tables that map a model's vocabulary to numbers, and back.
#include <mutex>
#include <shared_mutex>
#include <unordered_map>

#include "engine/device/kernel.h"

namespace engine::internal {
namespace {

std::string_view bytes_of(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::string) return tensor.values<std::string>()[index];
  const size_t width = size_of(tensor.dtype());
  return {static_cast<const char*>(tensor.data()) + index * width, width};
}

class LookupTable : public Object {
 public:
  static constexpr std::string_view kKind = "a lookup table";

  LookupTable(DType key_type, DType value_type) : key_type_(key_type), value_type_(value_type) {}

  void fill(const Tensor& keys, const Tensor& values) {
    require_types(keys, values);
    const Tensor own_keys = keys.clone();
    std::unordered_map<std::string_view, int64_t> rows;
    for (int64_t i = 0; i < keys.size(); ++i) {
      const int64_t first = rows.emplace(bytes_of(own_keys, i), i).first->second;
      require(bytes_of(values, first) == bytes_of(values, i), "the keys {} and {} are equal, but their values differ",
              first, i);
    }
    const std::unique_lock lock(mutex_);
    keys_ = own_keys;
    values_ = values.clone();
    rows_ = std::move(rows);
  }

  Tensor find(const Tensor& keys, const Tensor& fallback) const {
    require_types(keys, fallback);
    const std::shared_lock lock(mutex_);
    if (!keys_.has_value())
      fail(ErrorCode::failed_precondition, "the lookup table is empty; run the model's initializer first");
    Tensor found = Tensor::uninitialized(value_type_, keys.shape());
    const size_t width = size_of(value_type_);
    for (int64_t i = 0; i < keys.size(); ++i) {
      const auto row = rows_.find(bytes_of(keys, i));
      const void* value =
          row == rows_.end() ? fallback.data() : static_cast<const char*>(values_.data()) + row->second * width;
      copy_elements(value_type_, value, static_cast<char*>(found.data()) + i * width, 1);
    }
    return found;
  }

  int64_t size() const {
    const std::shared_lock lock(mutex_);
    return std::ssize(rows_);
  }

 private:
  void require_types(const Tensor& keys, const Tensor& values) const {
    require(keys.dtype() == key_type_ && values.dtype() == value_type_, "the table maps {} to {}, not {} to {}",
            key_type_, value_type_, keys.dtype(), values.dtype());
  }

  const DType key_type_, value_type_;
  mutable std::shared_mutex mutex_;
  Tensor keys_, values_;
  std::unordered_map<std::string_view, int64_t> rows_;  // The views are of keys_.
};

TensorKernel prepare_table(KernelSetup& setup) {
  const auto& shared_name = setup.attr<std::string>("shared_name");
  const Node& source = setup.node().source();
  const std::string key =
      text("table/{}/{}", setup.attr<std::string>("container"), shared_name.empty() ? source.name : shared_name);
  const auto make = [&] {
    return std::make_shared<LookupTable>(setup.attr<DType>("key_dtype"), setup.attr<DType>("value_dtype"));
  };
  // An eager node runs once, so its table is new, and lasts as long as its handle.
  const bool is_private = source.graph == nullptr && shared_name.empty();
  const Tensor handle = object_tensor(DType::resource, is_private ? make() : setup.runtime().state(key, make));
  return [handle](std::span<const Tensor> /*inputs*/, std::span<Tensor> outputs) { outputs[0] = handle; };
}

using TableAction = void (*)(LookupTable& table, std::span<const Tensor> inputs, std::span<Tensor> outputs);

KernelDef on_table(std::string_view op, TableAction action) {
  return {.op = op, .prepare_tensors = [action](KernelSetup&) -> TensorKernel {
            return [action](std::span<const Tensor> inputs, std::span<Tensor> outputs) {
              action(object_as<LookupTable>(inputs[0]), inputs, outputs);
            };
          }};
}

}  // namespace

void register_lookup_table_kernels(KernelTable& table) {
  table.add({.op = "HashTableV2", .prepare_tensors = prepare_table});
  for (const char* op : {"LookupTableImportV2", "InitializeTableV2"}) {
    table.add(on_table(op, [](LookupTable& lookup, auto inputs, auto) { lookup.fill(inputs[1], inputs[2]); }));
  }
  table.add(on_table("LookupTableFindV2", [](LookupTable& lookup, auto inputs, auto outputs) {
    outputs[0] = lookup.find(inputs[1], inputs[2]);
  }));
  table.add(on_table("LookupTableSizeV2",
                     [](LookupTable& lookup, auto, auto outputs) { outputs[0] = Tensor(lookup.size()); }));
}

}  // namespace engine::internal
