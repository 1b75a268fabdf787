// Views of memory that kernels and tiles share. A target's pack.h comes first.
#pragma once

#include "kernels/args.h"
#include "pack.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace fastfsl::FASTFSL_TARGET {

constexpr float kInfinity = __builtin_huge_valf();

template <class T>
FSL_ANYWHERE T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
FSL_ANYWHERE T greater(T a, T b) {
  return a < b ? b : a;
}

template <class T>
FSL_DEVICE T magnitude(T a) {
  return greater(a, -a);
}

template <class T>
FSL_DEVICE void exchange(T& a, T& b) {
  const T held = a;
  a = b;
  b = held;
}

FSL_ANYWHERE int round_up(int count, int multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

// Padded rows in a workspace.
template <class T>
struct Matrix {
  using Element = T;
  T* data;
  int stride;  // offsets are 64-bit all the same

  FSL_ANYWHERE T* operator[](int64_t row) const { return data + row * stride; }
  FSL_ANYWHERE Matrix from(int64_t row, int column = 0) const {
    return {data + row * stride + column, stride};
  }
  FSL_DEVICE Pack read(const T* row, int column) const { return load(row + column); }
};

// Some rows of a Matrix.
template <class T>
struct Picked {
  using Element = T;
  Matrix<T> matrix;
  const int32_t* rows;

  FSL_DEVICE T* operator[](int64_t row) const { return matrix[rows[row]]; }
  FSL_DEVICE Pack read(const T* row, int column) const { return load(row + column); }
};

// Columns past a caller's width read as zero.
FSL_DEVICE Pack load_within(const float* row, int column, int width) {
  return column + kLanes <= width ? load(row + column) : load_first(row + column, width - column);
}

// Consecutive rows of a Bank.
struct Unpadded {
  using Element = const float;
  Bank bank;
  int64_t first;

  FSL_DEVICE const float* operator[](int64_t row) const {
    return bank.data + (first + row) * bank.stride;
  }
  FSL_DEVICE Pack read(const float* row, int column) const {
    return load_within(row, column, bank.width);
  }
};

// Some rows of a Bank, less an origin: a large common offset would eat float32's digits.
struct Centred {
  using Element = const float;
  Bank bank;
  const int32_t* rows;
  const float* origin;

  FSL_DEVICE const float* operator[](int64_t row) const {
    return bank.data + rows[row] * bank.stride;
  }
  FSL_DEVICE Pack read(const float* row, int column) const {
    return load_within(row, column, bank.width) - load(origin + column);
  }
};

// A Matrix read with its axes swapped.
struct Transposed {
  Matrix<float> matrix;
};

template <class T>
FSL_DEVICE const T& entry(Matrix<T> matrix, int row, int column) {
  return matrix[row][column];
}

FSL_DEVICE const float& entry(Transposed view, int row, int column) {
  return view.matrix[column][row];
}

// What Team::pairs sums over the columns of two rows, and for which pairs.
enum class Pairs { kDots, kUpperDots, kSquaredDistances };

// Whether Team::combine adds to its output or subtracts from it.
enum class Sign { kPlus, kMinus };

template <int kCount, class T = float>
struct Several {
  T values[kCount];
  FSL_DEVICE T& operator[](int i) { return values[i]; }
  FSL_DEVICE const T& operator[](int i) const { return values[i]; }
};

// Carves up a team's scratch memory. Requests take the fast (shared) memory while it lasts, so
// kernels ask for their hottest arrays first. With null memory it only measures.
class Arena {
 public:
  FSL_ANYWHERE Arena(char* slow, char* fast = nullptr, size_t fast_capacity = 0)
      : slow_(slow), fast_(fast), fast_capacity_(fast_capacity) {}

  template <class T>
  FSL_ANYWHERE T* array(int64_t count) {
    const size_t wanted = count * sizeof(T), bytes = (wanted + 63) / 64 * 64 + kFence;
    const bool fast = fast_bytes + bytes <= fast_capacity_;
    char* const memory = fast ? fast_ : slow_;
    const size_t first = fast ? fast_bytes : slow_bytes;
    fast_bytes += fast ? bytes : 0;
    slow_bytes += fast ? 0 : bytes;
    if (!memory) return nullptr;
#ifdef __SANITIZE_ADDRESS__
    ASAN_POISON_MEMORY_REGION(memory + first + wanted, bytes - wanted);
#endif
    return reinterpret_cast<T*>(memory + first);
  }

  // A spare cache line a row keeps power-of-two widths from sharing cache sets.
  template <class T>
  FSL_ANYWHERE Matrix<T> matrix(int64_t rows, int width) {
    const int stride = width + (width * sizeof(T) % 512 ? 0 : int(64 / sizeof(T)));
    return {array<T>(rows * stride), stride};
  }

  size_t slow_bytes = 0, fast_bytes = 0;

 private:
#ifdef __SANITIZE_ADDRESS__
  static constexpr size_t kFence = 64;  // so that running off one array into the next is caught
#else
  static constexpr size_t kFence = 0;
#endif

  char *slow_, *fast_;
  size_t fast_capacity_;
};

}  // namespace fastfsl::FASTFSL_TARGET
