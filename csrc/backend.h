// The seam between the Python module and a set of compiled kernels.
#pragma once

#include "kernels/args.h"

namespace fastfsl {

// Memory on the tensors' device, aligned to 64 bytes, that outlives the launch.
struct Workspace {
  char* memory;
  int teams;  // how many it has room for
};

// What a launch may ask of its caller.
class Caller {
 public:
  // For as many of `teams` as there is memory for, and at least one.
  virtual Workspace allocate(size_t bytes_each, int teams) = 0;
  // Whether the user has asked to stop. Only the launching thread may ask.
  virtual bool interrupted() = 0;

  int threads;       // on a CPU
  int device;        // on a GPU
  uintptr_t stream;  // on a GPU

 protected:
  ~Caller();
};

// Each entry runs a kernel over `count` episodes, points or jobs.
struct Backend {
  const char* name;
  void (*probe)(int device);  // throws if a GPU cannot run the kernels; null on a CPU
#define X(Kernel) void (*run##Kernel)(const Kernel##Args&, int64_t count, Caller&);
  FASTFSL_KERNELS(X)
#undef X
};

}  // namespace fastfsl
