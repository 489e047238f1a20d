#include "huber.h"
#include "kernels/cuda/loops.cuh"

template void holdfast::kernels::run(Cuda&, const Huber&);
