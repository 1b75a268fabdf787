// The seam between the Python module and a set of compiled kernels.
#pragma once

#include "kernels/args.h"

namespace fastfsl {

// What a launch may ask of its caller.
class Caller {
 public:
  // Memory on the tensors' device, aligned to 64 bytes, that outlives the launch.
  virtual char* allocate(size_t bytes) = 0;
  // Whether the user has asked to stop. Only the launching thread may ask.
  virtual bool interrupted() = 0;

  int threads;

 protected:
  ~Caller();
};

// Each entry runs a kernel over `count` episodes, points or jobs.
struct Backend {
  const char* name;
#define X(Kernel) void (*run##Kernel)(const Kernel##Args&, int64_t count, Caller&);
  FASTFSL_KERNELS(X)
#undef X
};

}  // namespace fastfsl
