// Rows move 16 bytes a thread. Fetching a piece and decoding it are apart, so that a thread can
// have several loads in flight before it waits for the first.
#pragma once

#include "kernels/layout.h"

namespace fastfsl::FASTFSL_TARGET {

using Piece = uint4;
using Four = Several<4>;

// Columns in a piece.
template <class T>
constexpr int kPieceColumns = sizeof(Piece) / sizeof(T);

FSL_DEVICE Four floats_of(Piece piece) {
  return {{__uint_as_float(piece.x), __uint_as_float(piece.y), __uint_as_float(piece.z),
           __uint_as_float(piece.w)}};
}

FSL_DEVICE Piece piece_of(Four four) {
  return {__float_as_uint(four[0]), __float_as_uint(four[1]), __float_as_uint(four[2]),
          __float_as_uint(four[3])};
}

FSL_DEVICE Piece load_piece(const void* from) { return *static_cast<const Piece*>(from); }
FSL_DEVICE void store_piece(void* to, Piece piece) { *static_cast<Piece*>(to) = piece; }
FSL_DEVICE Four load_four(const float* from) { return floats_of(load_piece(from)); }

// A caller's rows may start anywhere, and end in the middle of a piece.
FSL_DEVICE Piece fetch_within(const Bank& bank, const float* row, int column) {
  const float* from = row + column;
  const int left = bank.width - column;
  if (left >= 4 && reinterpret_cast<uintptr_t>(from) % sizeof(Piece) == 0) return load_piece(from);
  return piece_of({{load_first(from, left), load_first(from + 1, left - 1),
                    load_first(from + 2, left - 2), load_first(from + 3, left - 3)}});
}

template <class Source>
FSL_DEVICE Piece fetch(const Source&, const typename Source::Element* row, int column) {
  return load_piece(row + column);
}

FSL_DEVICE Piece fetch(const Unpadded& source, const float* row, int column) {
  return fetch_within(source.bank, row, column);
}

FSL_DEVICE Piece fetch(const Centred& source, const float* row, int column) {
  return fetch_within(source.bank, row, column);
}

// Columns `offset` to `offset` + 3 of the piece that was fetched at `column`.
template <class Source>
FSL_DEVICE Four decode(const Source&, Piece piece, int /*column*/, int offset) {
  if constexpr (sizeof(typename Source::Element) == sizeof(Bf16)) {
    const uint32_t first = offset ? piece.z : piece.x, second = offset ? piece.w : piece.y;
    piece = {first << 16, first & 0xffff0000u, second << 16, second & 0xffff0000u};
  }
  return floats_of(piece);
}

FSL_DEVICE Four decode(const Centred& source, Piece piece, int column, int /*offset*/) {
  const Four x = floats_of(piece), origin = load_four(source.origin + column);
  return {{x[0] - origin[0], x[1] - origin[1], x[2] - origin[2], x[3] - origin[3]}};
}

}  // namespace fastfsl::FASTFSL_TARGET
