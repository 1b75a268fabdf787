// Which of the compiled backends this machine can run.
#include "backend.h"

#include <vector>

namespace fastfsl {

Caller::~Caller() = default;

#define DECLARE(target)         \
  namespace target {            \
  extern const Backend backend; \
  }
DECLARE(baseline)
DECLARE(avx2)
DECLARE(avx512)
DECLARE(avx512bf16)
DECLARE(cuda)

std::vector<const Backend*> usable_backends() {
  std::vector<const Backend*> found = {&baseline::backend};
#ifdef FASTFSL_HAS_cuda
  found.push_back(&cuda::backend);
#endif
#ifdef FASTFSL_HAS_avx2
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return found;
  found.push_back(&avx2::backend);
#endif
#ifdef FASTFSL_HAS_avx512
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return found;
  }
  found.push_back(&avx512::backend);
#endif
#ifdef FASTFSL_HAS_avx512bf16
  if (__builtin_cpu_supports("avx512bf16")) found.push_back(&avx512bf16::backend);
#endif
  return found;
}

}  // namespace fastfsl
