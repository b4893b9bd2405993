"""The order of the library's packages. Each may depend only on those before it; see docs/architecture.md."""

_LAYERS = [
    "engine/core",
    "kernels/scalar",
    "engine/plugins",
    "engine/codecs",
    "engine/csv",
    "engine/graph",
    "engine/ops",
    "engine/device",
    "engine/custom",
    "engine/autodiff",
    "engine/compiler",
    "engine/gpu",
    "engine/runtime",
    "engine/nn",
    "engine/train",
    "engine/checkpoint",
    "engine/distributed",
    "engine/io",
    "engine/model",
    "engine/data",
    "summary",
    "engine/c_api",
    "kernels/common",
    "kernels/cpu",
    "kernels/gpu",
    "engine",
    "cli",
]

def visible_above(layer):
    """The visibility of a target that counts as part of the package `layer`."""
    above = _LAYERS[_LAYERS.index(layer) + 1:]
    return ["//%s:__pkg__" % package for package in above] + ["//test:__subpackages__"]
