#include "kernels/backend/cpu/cpu.h"
#include "kernels/gemm/gemm.h"
#include "kernels/gemm/matmul.h"

namespace holdfast::kernels {
namespace {

// b packed, and c with its rows padded to whole vectors.
struct Scratch {
  int64_t padded_n;
  Panels b;
  float* c;

  Scratch(WorkspaceAllocator& allocator, const Matmul& matmul)
      : padded_n(round_up(matmul.n, kColumnMultiple)),
        b(Panels::packed(allocator.floats(Panels::packed_floats(matmul.k, matmul.n)), matmul.k, matmul.n)),
        c(allocator.floats(matmul.m * padded_n)) {}
};

MatrixView view_of(const float* values, int rows, int columns, bool transposed) {
  return transposed ? MatrixView{values, rows}.transposed() : MatrixView{values, columns};
}

}  // namespace

size_t prepare(Cpu& /*cpu*/, const Matmul& matmul) { return workspace_bytes_of<Scratch>(matmul); }

void run(Cpu& cpu, const Matmul& matmul) {
  WorkspaceAllocator allocator(cpu.workspace);
  const Scratch scratch(allocator, matmul);
  pack_in_parallel(cpu, view_of(matmul.b, matmul.k, matmul.n, matmul.b_transposed), matmul.k, matmul.n, scratch.b);
  const MatrixView a = view_of(matmul.a, matmul.m, matmul.k, matmul.a_transposed);
  cpu.for_ranges(matmul.m, scratch.padded_n * matmul.k / kColumnMultiple, [&](auto /*simd*/, Range rows) {
    multiply(cpu.instructions(), {rows.size(), scratch.padded_n, matmul.k, a.from(rows.begin, 0), scratch.b,
                                  scratch.c + rows.begin * scratch.padded_n, scratch.padded_n});
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      std::copy_n(scratch.c + row * scratch.padded_n, matmul.n, matmul.c + row * matmul.n);
    }
  });
}

}  // namespace holdfast::kernels
