// One call from Python: reads tensors through their attributes, so that no torch header is
// needed, and lends the launch torch's allocator and Python's signals.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "backend.h"

namespace fastfsl {

namespace py = pybind11;
using Tensor = py::handle;

// The CUDA backend, if built, and the instruction sets that this processor has, slowest first.
std::vector<const Backend*> usable_backends();

inline const Backend* backend_in(py::handle table) {
  return table.cast<py::capsule>().get_pointer<const Backend>();
}

inline int64_t size(Tensor tensor, int axis) { return tensor.attr("size")(axis).cast<int64_t>(); }

inline int small_size(Tensor tensor, int axis) { return tensor.attr("size")(axis).cast<int>(); }

class Call final : public Caller {
 public:
  static constexpr int64_t kAny = -1;

  // `target` is a fastfsl.ops.native.Target.
  explicit Call(py::handle target)
      : target_(target),
        device_(target.attr("device")),
        backend_(backend_in(target.attr("table"))) {
    threads = target.attr("threads").cast<int>();
    device = device_.attr("index").is_none() ? 0 : device_.attr("index").cast<int>();
    stream = target.attr("stream").cast<uintptr_t>();
  }

  // The memory of a contiguous tensor of this type and shape; null for None.
  template <class T>
  T* data(Tensor tensor, std::initializer_list<int64_t> shape) const {
    if (tensor.is_none()) return nullptr;
    bool fits = tensor.attr("is_contiguous")().cast<bool>() &&
                tensor.attr("dim")().cast<size_t>() == shape.size();
    int axis = 0;
    for (const int64_t length : shape) {
      fits = fits && (length == kAny || length == size(tensor, axis));
      ++axis;
    }
    fits = fits && py::str(tensor.attr("dtype")).cast<std::string>() == dtype_name<T>() &&
           device_.equal(tensor.attr("device"));
    if (!fits) throw std::invalid_argument("a kernel was given a tensor of the wrong layout");
    return reinterpret_cast<T*>(tensor.attr("data_ptr")().cast<uintptr_t>());
  }

  Bank bank(Tensor matrix, int64_t width = kAny) const {
    return {data<float>(matrix, {kAny, width}), size(matrix, 1), small_size(matrix, 1)};
  }

  template <class Args>
  void run(void (*Backend::*kernel)(const Args&, int64_t, Caller&), const Args& args,
           int64_t count) {
    {
      py::gil_scoped_release release;
      (backend_->*kernel)(args, count, *this);
    }
    if (signal_) throw *signal_;
  }

  Workspace allocate(size_t bytes_each, int teams) override {
    py::gil_scoped_acquire acquire;
    const int64_t padded = bytes_each + 64;
    workspace_ = target_.attr("allocate")(padded, teams);
    auto* memory = reinterpret_cast<char*>(data<uint8_t>(workspace_, {kAny, padded}));
    return {memory + -reinterpret_cast<uintptr_t>(memory) % 64, small_size(workspace_, 0)};
  }

  bool interrupted() override {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_poll_ < std::chrono::milliseconds(100)) return false;
    last_poll_ = now;
    py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) signal_.emplace();
    return signal_.has_value();
  }

 private:
  template <class T>
  static const char* dtype_name() {
    if constexpr (std::is_same_v<T, float>) return "torch.float32";
    if constexpr (std::is_same_v<T, Bf16>) return "torch.bfloat16";
    if constexpr (std::is_same_v<T, uint8_t>) return "torch.uint8";
    if constexpr (std::is_same_v<T, int16_t>) return "torch.int16";
    if constexpr (std::is_same_v<T, int32_t>) return "torch.int32";
    if constexpr (std::is_same_v<T, int64_t>) return "torch.int64";
  }

  py::handle target_;
  py::object device_, workspace_;
  const Backend* backend_;
  std::chrono::steady_clock::time_point last_poll_ = std::chrono::steady_clock::now();
  std::optional<py::error_already_set> signal_;
};

}  // namespace fastfsl
