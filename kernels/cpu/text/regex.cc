// Kernels that match and replace regular expressions.
#include "engine/core/re2.h"
#include "kernels/cpu/each_element.h"

namespace engine::internal {
namespace {

TensorKernel prepare_static_replace(KernelSetup& setup) {
  return for_each_element<std::string>(Replacer(setup.attr<std::string>("pattern"), setup.attr<std::string>("rewrite"),
                                                setup.attr<bool>("replace_global")));
}

TensorKernel prepare_replace(KernelSetup& setup) {
  return [everywhere = setup.attr<bool>("replace_global")](std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    const Replacer replacer(inputs[1].item<std::string>(), inputs[2].item<std::string>(), everywhere);
    for_each_element<std::string>(replacer)(inputs, outputs);
  };
}

TensorKernel prepare_static_match(KernelSetup& setup) {
  return for_each_element<std::string>(FullMatcher(setup.attr<std::string>("pattern")));
}

void match(std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  for_each_element<std::string>(FullMatcher(inputs[1].item<std::string>()))(inputs, outputs);
}

}  // namespace

void register_regex_kernels(KernelTable& table) {
  table.add({.op = "StaticRegexReplace", .prepare_tensors = prepare_static_replace});
  table.add({.op = "RegexReplace", .prepare_tensors = prepare_replace});
  table.add({.op = "StaticRegexFullMatch", .prepare_tensors = prepare_static_match});
  table.add({.op = "RegexFullMatch", .prepare_tensors = [](KernelSetup&) { return match; }});
}

}  // namespace engine::internal
