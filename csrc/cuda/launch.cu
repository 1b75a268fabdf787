// One launch runs a whole chunk: a block takes an item, finishes it, and takes the next. There are
// only as many blocks as the GPU holds at once, so the workspace does not grow with the chunk.
#include <new>
#include <stdexcept>
#include <string>

#include "backend.h"
#include "kernels/all.h"

extern __shared__ __align__(64) char shared_memory[];

namespace fastfsl::cuda {
namespace {

// On a multiprocessor, some blocks stream rows while another waits at a barrier. Three is as many
// as the tiles' registers allow on Ampere to Hopper, and two on the others.
constexpr int kMostResident = 3;
#if __CUDA_ARCH__ >= 800 && __CUDA_ARCH__ < 1000
constexpr int kLeastResident = 3;
#else
constexpr int kLeastResident = 2;
#endif

// The start of shared memory. The kernel object, with its many pointers, is here and not in
// every thread's registers.
template <class Kernel>
struct alignas(64) Header {
  Kernel kernel;
  Team::Scratch scratch;
  int64_t item;
};

// The start of the workspace.
struct alignas(64) Queue {
  unsigned long long taken;
};

struct Memory {
  Queue* queue;  // followed by each block's slow memory
  size_t slow_bytes, fast_capacity;
};

template <class Kernel, class Args>
__global__ void __launch_bounds__(Team::kThreads, kLeastResident)
    run(const Args args, int64_t items, Memory memory) {
  auto& header = *reinterpret_cast<Header<Kernel>*>(shared_memory);
  Team team(header.scratch);
  team.once([&] {
    Arena arena(reinterpret_cast<char*>(memory.queue + 1) + blockIdx.x * memory.slow_bytes,
                shared_memory + sizeof header, memory.fast_capacity);
    new (&header.kernel) Kernel(args, arena);
  });
  for (int64_t item = blockIdx.x; item < items; item = header.item) {
    header.kernel.run(team, item);
    team.once([&] { header.item = gridDim.x + atomicAdd(&memory.queue->taken, 1ull); });
  }
}

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or it would be blamed on the next launch too
  throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
}

int attribute(cudaDeviceAttr name, int device) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, name, device));
  return value;
}

template <class Function>
int resident_blocks(Function kernel, size_t shared_bytes) {
  int blocks = 0;
  check(
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, Team::kThreads, shared_bytes));
  return greater(blocks, 1);
}

int shared_budget(int device, int blocks) {
  const int share =
      attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor, device) / blocks / 1024 * 1024;
  return lesser(share - attribute(cudaDevAttrReservedSharedMemoryPerBlock, device),
                attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
}

template <class Kernel, class Args>
void launch(const Args& args, int64_t count, Caller& caller) {
  const int64_t items = (count + Kernel::kPerItem - 1) / Kernel::kPerItem;
  if (items == 0) return;
  check(cudaSetDevice(caller.device));
  const auto kernel = run<Kernel, Args>;
  // Always the whole budget, since another thread may be launching this kernel at another size.
  const int budget =
      shared_budget(caller.device, lesser(resident_blocks(kernel, 0), kMostResident));
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, budget));
  const size_t fast_capacity = budget - sizeof(Header<Kernel>);
  Arena measure(nullptr, nullptr, fast_capacity);
  Kernel{args, measure};
  const size_t shared_bytes = sizeof(Header<Kernel>) + measure.fast_bytes;

  const int blocks = resident_blocks(kernel, shared_bytes) *
                     attribute(cudaDevAttrMultiProcessorCount, caller.device);
  const Workspace workspace =
      caller.allocate(sizeof(Queue) + measure.slow_bytes, int(lesser<int64_t>(blocks, items)));
  const Memory memory{reinterpret_cast<Queue*>(workspace.memory), measure.slow_bytes,
                      fast_capacity};

  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(workspace.teams);
  config.blockDim = dim3(Team::kThreads);
  config.dynamicSmemBytes = shared_bytes;
  config.stream = reinterpret_cast<cudaStream_t>(caller.stream);
  check(cudaMemsetAsync(memory.queue, 0, sizeof(Queue), config.stream));
  check(cudaLaunchKernelEx(&config, kernel, args, items, memory));
}

// Loading any one kernel shows an old driver, or a GPU that was not compiled for.
void probe(int device) {
  cudaFuncAttributes attributes;
  check(cudaSetDevice(device));
  check(cudaFuncGetAttributes(&attributes, run<Philox, PhiloxArgs>));
}

}  // namespace

#define X(Kernel) launch<Kernel, Kernel##Args>,
extern const Backend backend = {"cuda", probe, FASTFSL_KERNELS(X)};
#undef X

}  // namespace fastfsl::cuda
