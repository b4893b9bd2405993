"""The order of the library's packages. Each may depend only on those before it; see docs/architecture.md."""

_LAYERS = [
    "engine/core",
    "kernels/scalar",
    "engine/codecs",
    "engine/graph",
    "engine/ops",
    "engine/device",
    "engine/compiler",
    "cuda/backend",
    "engine/runtime",
    "engine/io",
    "engine/data",
    "engine/train",
    "summary",
    "engine/tuning",
    "engine/c_api",
    "kernels/common",
    "kernels/cpu",
    "cuda/launch",
    "engine",
    "cli",
]

def visible_above(layer):
    """The visibility of a target that counts as part of the package `layer`."""
    above = _LAYERS[_LAYERS.index(layer) + 1:]
    return ["//%s:__pkg__" % package for package in above] + ["//test:__subpackages__"]
