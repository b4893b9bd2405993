"""Repository rules: the conda-forge environment and an optional CUDA toolkit."""

# The environment has one include folder. Each library gets its own view of it, so a missing dependency is an error.
_HEADERS = {
    "benchmark": ["benchmark"],
    "catch2": ["catch2"],
    "cli11": ["CLI"],
    "crc32c": ["crc32c"],
    "eigen": ["eigen3/Eigen", "eigen3/unsupported"],
    "fast_float": ["fast_float"],
    "fmt": ["fmt"],
    "gif": ["gif_lib.h"],
    "indicators": ["indicators"],
    "jpeg": ["jconfig.h", "jerror.h", "jmorecfg.h", "jpeglib.h", "turbojpeg.h"],
    "png": ["png.h", "pngconf.h", "pnglibconf.h"],
    "protobuf": ["absl", "google", "utf8_range.h", "utf8_validity.h"],
    "yaml_cpp": ["yaml-cpp"],
    "zlib": ["zconf.h", "zlib.h"],
}

_FILES = ["bin/protoc", "lib/libpng16.a", "lib/libprotobuf.a", "lib/libutf8_validity.a", "lib/libz.a"]

def _conda_env(ctx):
    prefix = ctx.os.environ.get("CONDA_PREFIX")
    if not prefix or not ctx.path(prefix + "/lib/libprotobuf.a").exists:
        fail("CONDA_PREFIX does not name the environment of environment.yml: run Bazel as `./dev exec bazel`.")
    for library, headers in _HEADERS.items():
        for header in headers:
            ctx.symlink("%s/include/%s" % (prefix, header), "include/%s/%s" % (library, header.split("/")[-1]))
    for file in _FILES:
        ctx.symlink("%s/%s" % (prefix, file), file)

    libraries = [file.basename for file in ctx.path(prefix + "/lib").readdir()]
    definitions = {
        "ABSL": sorted([name[3:-3] for name in libraries if name.startswith("libabsl_") and name.endswith(".so")]),
        "PREFIX": prefix,
        "TRIPLE": ctx.path(prefix + "/lib/gcc").readdir()[0].basename,
    }
    ctx.file("defs.bzl", "".join(["%s = %r\n" % item for item in definitions.items()]))
    ctx.symlink(Label("//bazel:env.BUILD"), "BUILD")

# The prefix's name holds a hash of the pins, so new pins refetch this.
conda_env = repository_rule(_conda_env, environ = ["CONDA_PREFIX"])

def _local_cuda(ctx):
    nvcc = ctx.path(ctx.os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/bin/nvcc")
    ctx.file("BUILD")
    ctx.file("defs.bzl", "NVCC = %r\n" % (str(nvcc) if nvcc.exists else None))

local_cuda = repository_rule(_local_cuda, environ = ["CUDA_HOME"], local = True)
