// Compiled once per instruction set, each into the namespace FASTFSL_TARGET. No inline function
// of the standard library may be used here: the linker could give its AVX-512 copy to everyone.
#include "kernels/all.h"

namespace fastfsl::FASTFSL_TARGET {

template <class Kernel, class Args>
void launch(const Args& args, int64_t count, Caller& caller) {
  const int64_t items = (count + Kernel::kPerItem - 1) / Kernel::kPerItem;
  if (items == 0) return;
  Arena measure(nullptr);
  Kernel{args, measure};
  const Workspace workspace =
      caller.allocate(measure.slow_bytes, int(lesser<int64_t>(caller.threads, items)));
  struct Shared {
    const Args& args;
    size_t bytes;
    char* memory;
  } shared{args, measure.slow_bytes, workspace.memory};
  const auto work = [](Worker& worker, void* context) {
    const auto& shared = *static_cast<Shared*>(context);
    Arena arena(shared.memory + shared.bytes * worker.number);
    Kernel kernel(shared.args, arena);
    Team team(worker);
    for (int64_t item; (item = worker.next()) >= 0;) kernel.run(team, item);
  };
  parallel_for(items, workspace.teams, caller, work, &shared);
}

#define X(Kernel) launch<Kernel, Kernel##Args>,
extern const Backend backend = {FASTFSL_TARGET_NAME, nullptr, FASTFSL_KERNELS(X)};
#undef X

}  // namespace fastfsl::FASTFSL_TARGET
