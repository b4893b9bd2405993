"""The rule for the library's own C++ code."""

# With ENGINE_IMPLEMENTATION a call to a builder records no source line, so errors cite the user's (engine/operand.h).
def engine_library(name, srcs = None, hdrs = None, **kwargs):
    """A cc_library of, by default, every source and header in and below the package."""
    native.cc_library(
        name = name,
        srcs = native.glob(["**/*.cc"]) if srcs == None else srcs,
        hdrs = native.glob(["**/*.h"]) if hdrs == None else hdrs,
        local_defines = ["ENGINE_IMPLEMENTATION"],
        **kwargs
    )
