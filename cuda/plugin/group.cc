// The calls of NCCL, and the order between the two streams.
#include "cuda/plugin/group.h"

#include "cuda/plugin/failure.h"
#include "cuda/plugin/nccl_library.h"

namespace engine::internal::gpu {
namespace {

void check_nccl(int result, const char* call) {
  if (result != 0) throw Failure(Status::Code::failed, std::string(call) + ": " + nccl().get_error_string(result));
}

}  // namespace

void prepare_group(GroupId* id) {
  const Nccl& loaded = nccl();
  if (id != nullptr) check_nccl(loaded.get_unique_id(id), "ncclGetUniqueId");
}

// Joining comes first, since the other ranks wait for it whatever fails here.
Group::Group(const GroupId& id, int rank, int size, cudaStream_t computing) : computing_(computing) {
  check_nccl(nccl().comm_init_rank(&communicator_, size, id, rank), "ncclCommInitRank");
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  sending_.reset(stream);
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
  event_.reset(event);
}

// ncclCommDestroy may wait for the other ranks, whose sessions end when they please.
Group::~Group() {
  cudaStreamSynchronize(sending_.get());
  nccl().comm_abort(communicator_);
}

// A wait is for what the event stood for when it was queued, so one event serves them all.
void Group::order(cudaStream_t first, cudaStream_t then) const {
  check_cuda(cudaEventRecord(event_.get(), first), "cudaEventRecord");
  check_cuda(cudaStreamWaitEvent(then, event_.get(), 0), "cudaStreamWaitEvent");
}

void Group::start_average(void* numbers, size_t count, Number type) const {
  order(computing_, sending_.get());
  const int nccl_type = type == Number::float64 ? Nccl::kFloat64 : Nccl::kFloat32;
  check_nccl(nccl().all_reduce(numbers, numbers, count, nccl_type, Nccl::kAverage, communicator_, sending_.get()),
             "ncclAllReduce");
}

void Group::finish_averages() const { order(sending_.get(), computing_); }

}  // namespace engine::internal::gpu
