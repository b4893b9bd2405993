// How a kernel reports bad data, such as an index out of range, without stopping the stream. NVRTC can compile this.
#pragma once

namespace engine::internal::gpu {

// In device memory. The host reads it when the step is over.
struct Fault {
  int site;  // 0 while all is well.
  long long values[2];
};

// A kernel's parameter, from GpuSetup::fault_site.
struct FaultSite {
  Fault* fault;
  int site;
};

#if defined(__CUDACC__) || defined(__device__)
// The first report stands. The kernel goes on, and must keep within its buffers.
__device__ inline void report(const FaultSite& at, long long value = 0, long long other_value = 0) {
  if (atomicCAS(&at.fault->site, 0, at.site) != 0) return;
  at.fault->values[0] = value;
  at.fault->values[1] = other_value;
}

// A kernel that writes a variable returns at once if this holds, since on the CPU the run would have ended by now.
__device__ inline bool has_failed(const Fault* fault) { return fault->site != 0; }
#endif

}  // namespace engine::internal::gpu
