// The module _fastfsl: fills each kernel's arguments from tensors whose layout it has checked.
// Their values (row numbers in range, finite features) are checked by fastfsl.ops, its one caller.
#include "call.h"

namespace fastfsl {
namespace {

constexpr int64_t kAny = Call::kAny;

int wide(int width) { return (width + kWidePad - 1) / kWidePad * kWidePad; }

// `from` is a fastfsl.ops.readout.Outputs.
ReadoutArgs readout_args(Call& call, py::handle from, int64_t episodes, int classes, int width) {
  const py::object query = from.attr("query");
  const int queries = small_size(query, 1);
  return {call.bank(from.attr("bank"), width),
          call.data<int32_t>(query, {episodes, queries}),
          queries,
          call.data<float>(from.attr("weight"), {episodes, classes, width}),
          call.data<float>(from.attr("bias"), {episodes, classes}),
          call.data<float>(from.attr("scores"), {episodes, queries, classes}),
          call.data<int16_t>(from.attr("predictions"), {episodes, queries})};
}

// `from` is a fastfsl.ops.shrinkage._Problem.
ShrinkageArgs shrinkage_args(Call& call, py::handle from) {
  const py::object support = from.attr("support"), starts = from.attr("starts");
  return {call.bank(from.attr("bank")),
          call.data<int32_t>(support, {kAny, kAny}),
          call.data<int32_t>(starts, {kAny}),
          small_size(support, 1),
          small_size(starts, 0) - 1,
          from.attr("ridge").cast<float>(),
          from.attr("gain").cast<float>(),
          call.data<float>(from.attr("least_pivot"), {size(support, 0)})};
}

// `from` is a fastfsl.ops.logistic.Solver.
SolverArgs solver_args(Call& call, py::handle from, int rows, Tensor steps, int64_t episodes) {
  return {rows,
          from.attr("classes").cast<int>(),
          from.attr("max_steps").cast<int>(),
          from.attr("C").cast<float>(),
          from.attr("tolerance").cast<float>(),
          call.data<int32_t>(steps, {episodes})};
}

Stream stream_args(py::handle from) {
  return {from.attr("seed").cast<uint64_t>(), from.attr("purpose").cast<uint32_t>()};
}

void lda(py::handle target, py::handle problem, py::handle outputs) {
  Call call(target);
  const int64_t episodes = size(problem.attr("support"), 0);
  const ShrinkageArgs shrinkage = shrinkage_args(call, problem);
  const auto readout =
      readout_args(call, outputs, episodes, shrinkage.classes, shrinkage.bank.width);
  call.run(&Backend::runLda, {shrinkage, readout}, episodes);
}

void precision(py::handle target, py::handle problem, Tensor out) {
  Call call(target);
  const int64_t episodes = size(problem.attr("support"), 0);
  const ShrinkageArgs shrinkage = shrinkage_args(call, problem);
  const int width = shrinkage.bank.width;
  call.run(&Backend::runPrecision, {shrinkage, call.data<float>(out, {episodes, width, width})},
           episodes);
}

SpanArgs span_args(Call& call, Tensor bank, Tensor index, bool centred) {
  return {call.bank(bank), call.data<int32_t>(index, {kAny, kAny}), small_size(index, 1), centred};
}

void gram(py::handle target, Tensor bank, Tensor index, bool centred, Tensor out) {
  Call call(target);
  const int64_t episodes = size(index, 0);
  const SpanArgs span = span_args(call, bank, index, centred);
  call.run(&Backend::runGram, {span, call.data<float>(out, {episodes, span.rows, span.rows})},
           episodes);
}

void dual(py::handle target, Tensor bank, Tensor index, bool centred, Tensor shares, Tensor bias,
          py::handle outputs) {
  Call call(target);
  const int64_t episodes = size(index, 0);
  const SpanArgs span = span_args(call, bank, index, centred);
  const int classes = small_size(shares, 1);
  call.run(&Backend::runDual,
           {span, classes, call.data<float>(shares, {episodes, classes, span.rows}),
            call.data<float>(bias, {episodes, classes, 1}),
            readout_args(call, outputs, episodes, classes, span.bank.width)},
           episodes);
}

void topk(py::handle target, Tensor points, Tensor centres, Tensor distances, Tensor indices) {
  Call call(target);
  const int64_t count = size(points, 0);
  const int k = small_size(indices, 1);
  call.run(&Backend::runTopk,
           {call.bank(points), call.bank(centres, size(points, 1)), count, small_size(centres, 0),
            k, call.data<float>(distances, {count, k}), call.data<int64_t>(indices, {count, k})},
           count);
}

void factor(py::handle target, Tensor covariance, Tensor out, Tensor least_pivot) {
  Call call(target);
  const int64_t batch = size(covariance, 0);
  const int width = small_size(covariance, 1);
  call.run(
      &Backend::runFactor,
      {call.data<float>(covariance, {batch, width, width}), width,
       call.data<float>(out, {batch, width, wide(width)}), call.data<float>(least_pivot, {batch})},
      batch);
}

// With a mean, `out` is float32; without one, bf16.
void gaussian(py::handle target, Tensor jobs, Tensor factors, int max_rank, bool triangular,
              py::handle stream, Tensor mean, Tensor out) {
  Call call(target);
  const int width = small_size(out, 1);
  const bool half = mean.is_none();
  call.run(&Backend::runGaussian,
           {reinterpret_cast<DrawJob*>(call.data<int64_t>(jobs, {kAny, 6})),
            call.data<float>(factors, {kAny, wide(width)}), width, max_rank, triangular,
            stream_args(stream), call.data<float>(mean, {kAny, width}),
            half ? nullptr : call.data<float>(out, {kAny, width}),
            half ? call.data<Bf16>(out, {kAny, wide(width)}) : nullptr},
           size(jobs, 0));
}

void logistic(py::handle target, Tensor x, Tensor labels, py::handle settings, Tensor steps,
              py::handle outputs) {
  Call call(target);
  const int64_t episodes = size(x, 0);
  const int rows = small_size(x, 1), width = small_size(x, 2);
  const SolverArgs solver = solver_args(call, settings, rows, steps, episodes);
  call.run(&Backend::runLogistic,
           {{call.data<float>(x, {episodes, rows, width}), width, width},
            call.data<int32_t>(labels, {episodes, rows}),
            solver,
            readout_args(call, outputs, episodes, solver.classes, width)},
           episodes);
}

// `plan` is a fastfsl.ops.calibration.Plan, `pool` a fastfsl.ops.pool.Pool.
void calibration(py::handle target, py::handle plan, py::handle pool, py::handle settings,
                 Tensor steps, py::handle outputs) {
  Call call(target);
  const py::object anchors = plan.attr("anchors"), sources = plan.attr("sources");
  const int64_t episodes = size(anchors, 0);
  const int count = small_size(anchors, 1), width = small_size(anchors, 2);
  const int k = small_size(sources, 2);
  const auto solver = solver_args(call, settings, plan.attr("rows").cast<int>(), steps, episodes);
  call.run(&Backend::runCalibration,
           {call.data<float>(anchors, {episodes, count, width}),
            call.data<float>(plan.attr("centres"), {episodes, count, width}),
            call.data<int32_t>(plan.attr("labels"), {count}),
            call.data<int32_t>(plan.attr("starts"), {count + 1}), count,
            plan.attr("most_draws").cast<int>(), width, k,
            call.data<int64_t>(sources, {episodes, count, k}),
            call.data<float>(plan.attr("scales"), {episodes, count, k}),
            call.data<int32_t>(pool.attr("slots"), {kAny}),
            call.data<Bf16>(pool.attr("cache"), {kAny, wide(width)}),
            plan.attr("shift_scale").cast<float>(), stream_args(plan.attr("shift_stream")),
            plan.attr("first_episode").cast<int64_t>(), solver,
            readout_args(call, outputs, episodes, solver.classes, width)},
           episodes);
}

void philox(py::handle target, Tensor counters, uint64_t seed, Tensor words) {
  Call call(target);
  const int64_t count = size(counters, 0);
  call.run(&Backend::runPhilox,
           {call.data<int64_t>(counters, {count, 4}), count, seed,
            call.data<int64_t>(words, {count, 4})},
           count);
}

void sampler(py::handle target, Tensor members, Tensor starts, int largest_class,
             py::handle class_stream, py::handle row_stream, Tensor support, Tensor queries) {
  Call call(target);
  const int64_t episodes = size(support, 0);
  const int way = small_size(support, 1), shot = small_size(support, 2);
  const int query = small_size(queries, 2);
  call.run(&Backend::runSampler,
           {call.data<int32_t>(members, {kAny}), call.data<int32_t>(starts, {kAny}),
            small_size(starts, 0) - 1, largest_class, way, shot, query, episodes,
            stream_args(class_stream), stream_args(row_stream),
            call.data<int32_t>(support, {episodes, way, shot}),
            call.data<int32_t>(queries, {episodes, way, query})},
           episodes);
}

py::dict tables() {
  py::dict found;
  for (const Backend* backend : usable_backends()) found[backend->name] = py::capsule(backend);
  return found;
}

void probe(py::handle table, int device) { backend_in(table)->probe(device); }

}  // namespace

PYBIND11_MODULE(_fastfsl, module) {
  module.doc() = "The native kernels of fastfsl. Use them through fastfsl.ops.";
  module.def("tables", tables);
  module.def("probe", probe);
  module.def("lda", lda);
  module.def("precision", precision);
  module.def("gram", gram);
  module.def("dual", dual);
  module.def("topk", topk);
  module.def("factor", factor);
  module.def("gaussian", gaussian);
  module.def("logistic", logistic);
  module.def("calibration", calibration);
  module.def("philox", philox);
  module.def("sampler", sampler);
}

}  // namespace fastfsl
