#include "parallel.h"

#include <pthread.h>

#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace fastfsl {

struct Loop {
  const int64_t items;
  Caller& caller;
  alignas(64) std::atomic<int64_t> taken{0};
  alignas(64) std::atomic<int> busy{0};
  std::atomic<bool> stopped{false};
};

bool Worker::interrupted() {
  if (number == 0 && !loop->stopped && loop->caller.interrupted()) loop->stopped = true;
  return loop->stopped.load(std::memory_order_relaxed);
}

int64_t Worker::next() {
  if (interrupted()) return -1;
  const int64_t item = loop->taken.fetch_add(1, std::memory_order_relaxed);
  return item < loop->items ? item : -1;
}

#ifdef _OPENMP
// GNU OpenMP waits for ever, in a forked child, on threads that only the parent has.
static bool forked = false;
[[maybe_unused]] static const int fork_hook =
    pthread_atfork(nullptr, nullptr, [] { forked = true; });
#endif

void parallel_for(int64_t items, int threads, Caller& caller, void (*work)(Worker&, void*),
                  void* context) {
  Loop loop{items, caller};
  const auto run = [&](int number) {
    Worker worker{&loop, number};
    ++loop.busy;
    work(worker, context);
    --loop.busy;
    // Only the calling thread hears Ctrl-C, so it keeps listening while others finish.
    while (number == 0 && loop.busy > 0 && !worker.interrupted()) std::this_thread::yield();
  };
  if (threads == 1) return run(0);
#ifdef _OPENMP
  if (!forked) {
#pragma omp parallel num_threads(threads)
    run(omp_get_thread_num());
    return;
  }
#endif
  std::vector<std::thread> helpers;
  helpers.reserve(threads);
  try {
    for (int number = 1; number < threads; ++number) helpers.emplace_back(run, number);
  } catch (const std::system_error&) {
    // The threads that did start take all the items between them.
  }
  run(0);
  for (auto& helper : helpers) helper.join();
}

}  // namespace fastfsl
