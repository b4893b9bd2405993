"""C++ classes from .proto files, by the environment's protoc."""

load(":engine.bzl", "COLD")

def engine_proto_library(name, srcs, deps = [], **kwargs):
    """A cc_library in which proto/x.proto is included as "proto/x.pb.h" and imported as "proto/x.proto".

    Args:
      name: the library.
      srcs: .proto files of this package.
      deps: the engine_proto_library targets whose files srcs import.
      **kwargs: passed to cc_library.
    """
    stems = [src.removesuffix(".proto") for src in srcs]
    sources = [stem + ".pb.cc" for stem in stems]
    headers = [stem + ".pb.h" for stem in stems]
    imports = [native.package_relative_label(dep) for dep in deps]
    native.filegroup(
        name = name + "_protos",
        srcs = srcs + [label.same_package_label(label.name + "_protos") for label in imports],
        visibility = kwargs.get("visibility"),
    )
    native.genrule(
        name = name + "_protoc",
        srcs = [name + "_protos"],
        outs = sources + headers,
        cmd = "$(location @env//:bin/protoc) -I. --cpp_out=$(GENDIR) " +
              " ".join(["%s/%s" % (native.package_name(), src) for src in srcs]),
        tools = ["@env//:bin/protoc"],
    )
    native.cc_library(
        name = name,
        srcs = sources,
        hdrs = headers,
        copts = COLD + ["-w"],  # Nobody can act on a warning in generated code.
        deps = deps + ["@env//:protobuf"],
        **kwargs
    )
