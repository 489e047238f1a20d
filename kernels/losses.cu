#include "kernels/loss.cuh"
#include "kernels/pair_losses.h"
#include "kernels/row_losses.h"

namespace holdfast::kernels {

template void run(Cuda&, const CrossEntropy&);
template void run(Cuda&, const LogitKl&);
template void run(Cuda&, const LogitMse&);
template void run(Cuda&, const LogitRowNorm&);
template void run(Cuda&, const Supcon&);
template void run(Cuda&, const Discrepancy&);

}  // namespace holdfast::kernels
