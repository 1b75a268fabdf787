// Plays each thread of a block as a fiber that yields at barriers and shuffles.
//
// A warp runs as far ahead of the others as CUDA allows: to its next barrier. So where a barrier
// is missing, one of the two lane orders reads a value too early or too late.
// This file is never built with a sanitizer, which would not follow its changes of stack.
#include <cuda_runtime.h>
#include <ucontext.h>

#include <map>
#include <mutex>

#include "backend.h"

constexpr int kWarp = 32, kMostThreads = 1024, kStackBytes = (128 << 10) + 320;
constexpr size_t kWithoutOptIn = 48 << 10, kMostShared = 228 << 10;
constexpr char kGarbage = -1;  // NaN as a float or a bf16

dim3 threadIdx, blockIdx, gridDim;
alignas(64) char shared_memory[kMostShared];

extern "C" {
__attribute__((weak)) void __asan_poison_memory_region(const volatile void*, size_t);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void*, size_t);

// Set by the tests.
int emulator_backward;
int emulator_attributes[4];  // by cudaDeviceAttr
// Read by the tests.
long emulator_launches, emulator_blocks;
cudaStream_t emulator_stream;
}

namespace {

enum class Stop { kShuffle, kBarrier, kExit };

struct Fiber {
  void* resume[5];
  bool started;
  Stop stop;
  int shuffles;
  float offered[2];  // a lane may offer its next value before its partner has read this one
} fibers[kMostThreads];

alignas(64) char stacks[kMostThreads][kStackBytes];
void* scheduler[5];
void (*thread_body)(void*);
void* thread_call;
cudaError_t fault;
std::map<const void*, size_t> opted_in;
std::mutex one_launch;

// Unlike swapcontext, these builtins make no system call. noipa: callers must trust no register.
[[noreturn, gnu::noipa]] void jump(void** to) { __builtin_longjmp(to, 1); }

[[gnu::noipa]] void yield(Stop stop) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.stop = stop;
  if (!__builtin_setjmp(fiber.resume)) jump(scheduler);
}

[[gnu::noipa]] void start(int thread) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stacks[thread], 0, kStackBytes};
  const auto serve = [] {
    for (;; yield(Stop::kExit)) thread_body(thread_call);
  };
  makecontext(&context, serve, 0);
  fibers[thread].started = true;
  setcontext(&context);
}

[[gnu::noipa]] Stop resume(int thread) {
  threadIdx.x = thread;
  if (!__builtin_setjmp(scheduler)) {
    if (!fibers[thread].started) start(thread);
    jump(fibers[thread].resume);
  }
  return fibers[threadIdx.x].stop;
}

// Calls `advance` on 0 to count - 1, in the chosen order. All must stop for the same reason.
template <class Advance>
Stop in_step(int count, Advance advance) {
  Stop stop = Stop::kExit;
  for (int n = 0; n < count && !fault; ++n) {
    const Stop own = advance(emulator_backward ? count - 1 - n : n);
    if (n > 0 && own != stop) fault = "threads diverged at a barrier or a shuffle";
    stop = own;
  }
  return fault ? Stop::kExit : stop;
}

void run_block(int threads, size_t shared_bytes) {
  char* const beyond = shared_memory + shared_bytes;
  memset(shared_memory, kGarbage, kMostShared);
  if (__asan_poison_memory_region) __asan_poison_memory_region(beyond, kMostShared - shared_bytes);
  for (int thread = 0; thread < threads; ++thread) fibers[thread].shuffles = 0;
  const auto run_warp = [](int warp) {
    for (;;) {
      const Stop stop = in_step(kWarp, [&](int lane) { return resume(warp * kWarp + lane); });
      if (stop != Stop::kShuffle) return stop;
    }
  };
  while (in_step(threads / kWarp, run_warp) != Stop::kExit) continue;
  if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(shared_memory, kMostShared);
  for (const char* byte = beyond; byte < shared_memory + kMostShared; ++byte) {
    if (*byte != kGarbage) fault = "a write past the launch's shared memory";
  }
}

}  // namespace

void __syncthreads() { yield(Stop::kBarrier); }

float __shfl_xor_sync(unsigned members, float value, int lane_mask) {
  if (members != 0xffffffffu) fault = "only whole warps' shuffles are emulated";
  const int thread = threadIdx.x, turn = fibers[thread].shuffles++ % 2;
  fibers[thread].offered[turn] = value;
  yield(Stop::kShuffle);
  return fibers[thread ^ lane_mask % kWarp].offered[turn];
}

cudaError_t cudaSetDevice(int device) { return device ? "invalid device ordinal" : cudaSuccess; }

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr name, int device) {
  *value = emulator_attributes[name];
  return cudaSetDevice(device);
}

cudaError_t emulator::opt_in(const void* kernel, int bytes) {
  if (bytes < 0 || bytes > emulator_attributes[cudaDevAttrMaxSharedMemoryPerBlockOptin]) {
    return "more shared memory than the device has";
  }
  const std::lock_guard lock(one_launch);
  opted_in[kernel] = bytes;
  return cudaSuccess;
}

cudaError_t emulator::launch(const cudaLaunchConfig_t& config, const void* kernel,
                             void (*thread)(void*), void* call) {
  const std::lock_guard lock(one_launch);
  const dim3 grid = config.gridDim, block = config.blockDim;
  if (block.x < 1 || block.x > kMostThreads) return "invalid number of threads in a block";
  if (grid.x < 1 || grid.x > INT32_MAX) return "invalid grid size";
  if (config.dynamicSmemBytes > (opted_in.count(kernel) ? opted_in[kernel] : kWithoutOptIn)) {
    return "more shared memory than was opted into";
  }
  if (block.x % kWarp || block.y != 1 || block.z != 1 || grid.y != 1 || grid.z != 1) {
    return "only whole warps, in one dimension, are emulated";
  }
  thread_body = thread, thread_call = call, gridDim = grid, fault = cudaSuccess;
  ++emulator_launches, emulator_blocks = grid.x, emulator_stream = config.stream;
  for (unsigned n = 0; n < grid.x && !fault; ++n) {
    blockIdx.x = emulator_backward ? grid.x - 1 - n : n;
    run_block(block.x, config.dynamicSmemBytes);
  }
  for (Fiber& fiber : fibers) fiber.started = fiber.started && !fault;  // some are in mid-kernel
  return fault;
}

namespace fastfsl::cuda {
extern const Backend backend;
}

extern "C" const fastfsl::Backend* emulator_backend() { return &fastfsl::cuda::backend; }

// Launches a kernel of which only the first `waiting` threads reach a barrier.
extern "C" cudaError_t emulator_try(unsigned blocks, unsigned threads, int shared_bytes, int opt_in,
                                    unsigned waiting) {
  const auto kernel = +[](unsigned waiting) {
    if (shared_memory[0] != kGarbage) fault = "shared memory did not start as garbage";
    if (threadIdx.x < waiting) __syncthreads();
  };
  const cudaLaunchConfig_t config{blocks, threads, size_t(shared_bytes), nullptr};
  const cudaError_t refused = cudaFuncSetAttribute(kernel, {}, opt_in);
  return refused ? refused : cudaLaunchKernelEx(&config, kernel, waiting);
}
