// The emulator notices the mistakes that a GPU would punish, so passing under it means something.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "cuda/backend/devices.h"
#include "cuda/backend/stream.h"
#include "test/gpu/emulated.h"

namespace engine::test {
namespace {

using namespace internal::gpu;

struct Emulated {
  Emulated() {
    check(driver->allocate(kBytes, /*pinned=*/false, &on_device));
    check(driver->allocate(kBytes, /*pinned=*/true, &pinned));
  }
  ~Emulated() { driver->release(on_device, /*pinned=*/false), driver->release(pinned, /*pinned=*/true); }

  void launch(const std::string& body, Extent grid, Extent block) const {
    const std::string source = R"(extern "C" __global__ void generated(int* out) {)" + body + "}";
    const KernelHandle* kernel = nullptr;
    check(driver->compile(source.c_str(), nullptr, 0, &kernel));
    check(driver->launch(kernel, grid, block, &on_device, sizeof(on_device)));
  }

  int first_number() const {
    check(driver->copy(pinned, on_device, kBytes, Driver::Direction::to_host));
    check(driver->wait());
    return *static_cast<int*>(pinned);
  }

  static constexpr size_t kBytes = 64;
  DeviceInfo info{};
  std::unique_ptr<Driver> driver = open_gpu(0, info);
  void *on_device = nullptr, *pinned = nullptr;
};

TEST_CASE_METHOD(Emulated, "Work is done only when it is waited for, and fresh memory is not zero", "[emulator]") {
  *static_cast<int*>(pinned) = 5;
  check(driver->copy(pinned, on_device, kBytes, Driver::Direction::to_host));
  CHECK(*static_cast<int*>(pinned) == 5);
  CHECK(first_number() == -1);
}

TEST_CASE_METHOD(Emulated, "The host cannot touch the device's memory", "[emulator]") {
  const pid_t child = fork();
  if (child == 0) {
    std::signal(SIGSEGV, [](int) { _exit(SIGSEGV); });
    _exit(*static_cast<volatile char*>(on_device) * 0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  CHECK(WEXITSTATUS(status) == SIGSEGV);
}

TEST_CASE_METHOD(Emulated, "Copies stay in their blocks, and nothing allocates or waits in a capture", "[emulator]") {
  int pageable = 0;
  CHECK_FAILS(check(driver->copy(on_device, &pageable, sizeof(int), Driver::Direction::to_device)), "pinned");
  CHECK_FAILS(check(driver->clear(on_device, kBytes + 1)), "leaves");
  check(driver->begin_capture());
  void* more = nullptr;
  CHECK_FAILS(check(driver->allocate(1, /*pinned=*/false, &more)), "during a capture");
  CHECK_FAILS(check(driver->wait()), "captured");
  GraphHandle* graph = nullptr;
  CHECK_FAILS(check(driver->end_capture(&graph)), "spoiled");
}

TEST_CASE_METHOD(Emulated, "Grids have limits, and a missing barrier shows", "[emulator]") {
  const std::string sends = "__shared__ int box; if (threadIdx.x == 40) box = *out + 1;";
  const std::string receives = "if (threadIdx.x == 0) *out = box;";
  CHECK_FAILS(launch(sends + receives, {1, 65536}, {64}), "too large");
  CHECK_FAILS(launch(sends + receives, {}, {1025}), "too large");
  const auto count_to_two = [&](const std::string& barrier) {
    check(driver->clear(on_device, kBytes));
    for (int i = 0; i < 2; ++i) launch(sends + barrier + receives, {}, {64});
    return first_number();
  };
  CHECK(count_to_two("__syncthreads();") == 2);
  CHECK(count_to_two("") != 2);
  CHECK_FAILS(launch("not C++", {}, {}), "error");
  launch("if (threadIdx.x == 0) __syncthreads(); else __syncwarp();", {}, {32});
  CHECK_FAILS(first_number(), "some lanes");
}

}  // namespace
}  // namespace engine::test
