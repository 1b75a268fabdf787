// The one parallel loop. Its code is in parallel.cpp, compiled for the baseline instruction set.
#pragma once

#include "backend.h"

namespace fastfsl {

struct Loop;

// One thread's share of a parallel loop.
struct Worker {
  // The next item that nobody has taken, or -1 once there is none or the loop is interrupted.
  int64_t next();
  bool interrupted();

  Loop* loop;
  int number;
};

// Calls `work` on each of `threads` threads, and returns when all `items` have been done.
void parallel_for(int64_t items, int threads, Caller& caller, void (*work)(Worker&, void* context),
                  void* context);

}  // namespace fastfsl
