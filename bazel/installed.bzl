"""For other workspaces: an installed libengine, built from this repository. docs/installing.md shows its use."""

_BUILD = """cc_library(
    name = {name},
    srcs = glob(["lib/libengine.so.*", "lib/libengine-*"], exclude = ["lib/libengine.so.*.*"]),
    hdrs = glob(["include/engine/*.h"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
)

exports_files(glob(["bin/*"]))
"""

# The build leaves links in its checkout, so it gets a copy. The links in lib/ put all the libraries in one folder,
# which is how Bazel keeps them together in a program's runfiles.
_INSTALL = """
set -eu
prefix=$PWD checkout=$(mktemp -d)
trap 'cd "$checkout"; ./dev exec bazel clean --expunge || true; rm -rf "$checkout"' EXIT
tar -C "$0" --exclude=./.git --exclude='./bazel-*' -c . | tar -C "$checkout" -x
"$checkout/dev" install "$prefix" "$@"
cd lib && ln -s engine/* .
"""

def _engine_repository(ctx):
    source = ctx.path(Label("//:dev")).dirname
    ctx.watch_tree(source)
    ctx.report_progress("Building libengine, which takes some minutes the first time")
    plugins = ["--plugin=" + plugin for plugin in ctx.attr.plugins]
    result = ctx.execute(["bash", "-c", _INSTALL, source] + plugins, timeout = 4 * 3600)
    if result.return_code != 0:
        fail("libengine could not be built:\n" + result.stderr)
    ctx.file("BUILD", _BUILD.format(name = repr(ctx.name.replace("~", "+").split("+")[-1])))

engine_repository = repository_rule(
    _engine_repository,
    attrs = {"plugins": attr.string_list(doc = 'Any of "cuda" and "mpi".')},
    doc = "Builds with the project's own compiler and libraries, so that neither enters the workspace that uses it.",
)
