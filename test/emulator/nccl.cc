// NCCL and events. The ranks exchange their numbers as files in a folder that the id names.
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "cuda/plugin/nccl_library.h"
#include "test/emulator/machine.h"

using namespace emulator;
using namespace engine::internal::gpu;
namespace fs = std::filesystem;

struct EmulatedEvent {
  cudaStream_t stream = nullptr;
};

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new EmulatedEvent;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  event->stream = stream;
  return cudaSuccess;
}

// Work is put off for as long as no one waits for it, so a wait that is missing leaves wrong numbers.
cudaError_t cudaStreamWaitEvent(cudaStream_t /*stream*/, cudaEvent_t event, unsigned /*flags*/) {
  return cudaStreamSynchronize(event->stream);
}

namespace {

struct Communicator {
  fs::path folder;
  int rank, size, calls = 0;

  fs::path file(int call, int of_rank) const { return folder / (std::to_string(call) + "." + std::to_string(of_rank)); }
};

template <class T>
int average(const T* from, T* to, size_t count, Communicator& group, cudaStream_t stream) {
  const auto bytes = static_cast<std::streamsize>(count * sizeof(T));
  const fs::path own = group.file(++group.calls, group.rank), unfinished = own.string() + ".part";
  with_device_memory([&] { std::ofstream(unfinished).write(reinterpret_cast<const char*>(from), bytes); });
  fs::rename(unfinished, own);
  return enqueue(stream, [=] {
    std::vector<T> theirs(count);
    std::fill_n(to, count, 0);
    for (int rank = 0; rank < group.size; ++rank) {
      while (!fs::exists(group.file(group.calls, rank))) std::this_thread::sleep_for(std::chrono::microseconds(200));
      std::ifstream(group.file(group.calls, rank)).read(reinterpret_cast<char*>(theirs.data()), bytes);
      for (size_t i = 0; i < count; ++i) to[i] += theirs[i] / static_cast<T>(group.size);
    }
  });
}

int all_reduce(const void* from, void* to, size_t count, int type, int operation, void* group, cudaStream_t stream) {
  const auto guard = lock();
  const size_t bytes = count * (type == Nccl::kFloat64 ? sizeof(double) : sizeof(float));
  if (operation != Nccl::kAverage || !is_device_memory(from, bytes) || !is_device_memory(to, bytes)) {
    return refuse(cudaErrorInvalidValue, "this is not an average of device memory");
  }
  auto& ranks = *static_cast<Communicator*>(group);
  return type == Nccl::kFloat64
             ? average(static_cast<const double*>(from), static_cast<double*>(to), count, ranks, stream)
             : average(static_cast<const float*>(from), static_cast<float*>(to), count, ranks, stream);
}

// The test gives each job a working folder of its own, and removes it.
int get_unique_id(GroupId* id) {
  strcpy(id->bytes, "nccl_XXXXXX");
  return mkdtemp(id->bytes) == nullptr ? refuse(cudaErrorInvalidValue, "no folder could be made") : 0;
}

}  // namespace

const Nccl& engine::internal::gpu::nccl() {
  static const Nccl functions = {
      .get_unique_id = get_unique_id,
      .comm_init_rank =
          [](void** group, int size, GroupId id, int rank) {
            *group = new Communicator{id.bytes, rank, size};
            return 0;
          },
      .all_reduce = all_reduce,
      .comm_abort =
          [](void* group) {
            delete static_cast<Communicator*>(group);
            return 0;
          },
      .get_error_string = [](int /*result*/) { return last_reason(); },
  };
  return functions;
}
