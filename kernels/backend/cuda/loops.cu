// The CUDA form of the small kernels that state only their formula.
#include "kernels/backend/cuda/loops.cuh"
#include "kernels/conv/spot_check.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/elementwise/tokens.h"
#include "kernels/image/augment.h"
#include "kernels/image/sobel.h"
#include "kernels/optim/importance.h"
#include "kernels/optim/update.h"

namespace holdfast::kernels {

template void run(Cuda&, const Augment&);
template void run(Cuda&, const MeanGrey&);

template void run(Cuda&, const BlurredGrey&);
template void run(Cuda&, const Resample&);
template void run(Cuda&, const SobelMagnitude&);

template void run(Cuda&, const AddProduct&);
template void run(Cuda&, const AnchorPenalty&);
template void run(Cuda&, const Dot&);

template void run(Cuda&, const MovingAverage&);
template void run(Cuda&, const Cast&);
template void run(Cuda&, const SgdUpdate&);
template void run(Cuda&, const AdamWUpdate&);

template void run(Cuda&, const Binary&);
template void run(Cuda&, const CopyRows&);
template void run(Cuda&, const OneHot&);
template void run(Cuda&, const Reduce&);
template void run(Cuda&, const Unary&);
template void run(Cuda&, const WeightedSum&);

template void run(Cuda&, const MixRows&);
template void run(Cuda&, const Patches&);
template void run(Cuda&, const TokenWindow&);

template void run(Cuda&, const FillRandom&);
template void run(Cuda&, const SpotCheck&);

}  // namespace holdfast::kernels
