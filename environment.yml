# The compiler, Bazel and the libraries. On other processors ./dev replaces "linux-64" with the machine's platform.
channels:
  - conda-forge
dependencies:
  - bazel=7.7.1  # Bazel 9 ignores WORKSPACE.
  - openjdk=21
  - gxx_impl_linux-64=12.4  # Debian 12's g++ cannot link what a newer GCC builds.
  - binutils_impl_linux-64=2.46
  - sysroot_linux-64=2.28
  - patchelf=0.19
  - benchmark=1.9.5
  - catch2=3.16.0
  - cli11=2.7.2
  - eigen=5.0.1
  - fast_float=8.1.0
  - fmt=12.2.0
  - giflib=5.2.2
  - indicators=2.3
  - libcrc32c=1.1.2
  - libjpeg-turbo=3.2.0
  - libpng=1.6.59
  - libprotobuf=6.33.5
  - libprotobuf-static=6.33.5
  - libutf8proc=2.11.3
  - nlohmann_json=3.12.0
  - pcre2=10.47
  - snappy=1.2.2
  - yaml-cpp=0.8.0
  - zlib=1.3.2
