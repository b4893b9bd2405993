// How a kernel reports bad data, such as an index out of range, without stopping the stream. NVRTC can compile this.
#pragma once

namespace engine::internal::gpu {

// In device memory. The host reads it when the step is over.
struct Fault {
  int site;  // 0 while all is well.
  // What the message needs. The longest is a position and an index with a coordinate for each of 16 axes.
  long long values[17];
};

// A kernel's parameter, from GpuSetup::fault_site.
struct FaultSite {
  Fault* fault;
  int site;
};

#if defined(__CUDACC__) || defined(__device__)
// True for the first thread of the step to report, which then sets the values. The kernel goes on, and must keep within
// its buffers.
__device__ inline bool report(const FaultSite& at) { return atomicCAS(&at.fault->site, 0, at.site) == 0; }

// A kernel that writes a variable returns at once if this holds, since on the CPU the run would have ended by now.
__device__ inline bool has_failed(const Fault* fault) { return fault->site != 0; }
#endif

}  // namespace engine::internal::gpu
