// What each kernel is given: pointers and sizes, with strides counted in elements.
// Every instruction set includes this file, so it must hold no code for the linker to merge.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace fastfsl {

struct Bf16 {
  uint16_t bits;
};

constexpr int kPad = 16;         // float rows in a workspace are a multiple of this wide
constexpr int kWidePad = 32;     // and bf16 rows, and rows that meet them, of this
constexpr int kDrawBlock = 128;  // Gaussian rows are made, and cached, this many at a time

// A caller's matrix: rows of any width and alignment.
struct Bank {
  const float* data;
  int64_t stride;
  int width;
};

// A family of random numbers: Philox's key, and the last word of its counter.
struct Stream {
  uint64_t seed;
  uint32_t purpose;
};

// What to write of a fitted linear classifier. Any output may be null.
struct ReadoutArgs {
  Bank bank;
  const int32_t* query;  // [episodes, queries] rows of the bank
  int queries;
  float* weight;         // [episodes, classes, width]
  float* bias;           // [episodes, classes]
  float* scores;         // [episodes, queries, classes]
  int16_t* predictions;  // [episodes, queries]
};

// Labelled rows, and the precision gain * (Z'Z + ridge * I)^-1 to estimate from them.
struct ShrinkageArgs {
  Bank bank;
  const int32_t* support;  // [episodes, rows] rows of the bank, sorted by class
  const int32_t* starts;   // [classes + 1] where each class begins among them
  int rows, classes;
  float ridge;  // infinite for gain * I
  float gain;
  float* least_pivot;  // [episodes], see cholesky.h
};

struct LdaArgs {
  ShrinkageArgs shrinkage;
  ReadoutArgs readout;
};

struct PrecisionArgs {
  ShrinkageArgs shrinkage;
  float* precision;  // [episodes, width, width]
};

struct SpanArgs {
  Bank bank;
  const int32_t* index;  // [episodes, rows] rows of the bank
  int rows;
  bool centred;  // on each episode's mean
};

struct GramArgs {
  SpanArgs span;
  float* gram;  // [episodes, rows, rows]
};

struct DualArgs {
  SpanArgs span;
  int classes;
  float* shares;      // [episodes, classes, rows], only read
  const float* bias;  // [episodes, classes]
  ReadoutArgs readout;
};

struct TopkArgs {
  Bank points, centres;
  int64_t point_count;
  int centre_count, k;
  float* distances;  // [points, k]
  int64_t* indices;  // [points, k]
};

struct FactorArgs {
  const float* covariance;  // [batch, width, width]
  int width;
  float* factor;       // [batch, width, width rounded up to kWidePad], upper triangular
  float* least_pivot;  // [batch]
};

// Draws first_draw, first_draw + 1, ... of Gaussian number `id`.
struct DrawJob {
  int64_t id, factor_row, rank, first_draw, draws, out_row;
};

struct GaussianArgs {
  const DrawJob* jobs;
  const float* factors;  // [*, width rounded up to kWidePad]
  int width, max_rank;
  bool triangular;
  Stream stream;
  const float* mean;  // [ids, width], added to `out`
  float* out;         // [*, width]; or null, and then
  Bf16* out_bf16;     // [*, width], for a width that is a multiple of kWidePad
};

struct SolverArgs {
  int rows, classes, max_steps;
  float C, tolerance;
  int32_t* steps;  // [episodes]; max_steps where the fit did not converge
};

struct LogisticArgs {
  Bank bank;              // episode e owns rows [e * rows, (e + 1) * rows)
  const int32_t* labels;  // [episodes, rows]
  SolverArgs solver;
  ReadoutArgs readout;
};

struct CalibrationArgs {
  const float* anchors;   // [episodes, anchor_count, width]
  const float* centres;   // the same shape: the mean of each anchor's draws
  const int32_t* labels;  // [anchor_count]
  const int32_t* starts;  // [anchor_count + 1] where each anchor's draws begin among the rows
  int anchor_count, most_draws, width, k;
  const int64_t* sources;  // [episodes, anchor_count, k] first pool row to use of each neighbour
  const float* scales;     // the same shape: what its rows are multiplied by
  const int32_t* slots;    // where each block of kDrawBlock pool rows is cached
  const Bf16* cache;       // [*, width rounded up to kWidePad]
  float shift_scale;       // deviation of the noise added to column 0
  Stream shift_stream;
  int64_t first_episode;
  SolverArgs solver;
  ReadoutArgs readout;
};

struct PhiloxArgs {
  const int64_t* counters;  // [count, 4]
  int64_t count;
  uint64_t seed;
  int64_t* words;  // [count, 4]
};

struct SamplerArgs {
  const int32_t* members;  // rows of the split, sorted by class
  const int32_t* starts;   // [classes + 1]
  int classes, largest_class, way, shot, query;
  int64_t episodes;
  Stream class_stream, row_stream;
  int32_t* support;  // [episodes, way, shot]
  int32_t* queries;  // [episodes, way, query]; not written past the end of a small class
};

// clang-format off
#define FASTFSL_KERNELS(X) \
  X(Lda) X(Precision) X(Gram) X(Dual) X(Topk) X(Factor) X(Gaussian) X(Logistic) X(Calibration) \
  X(Philox) X(Sampler)
// clang-format on

}  // namespace fastfsl
