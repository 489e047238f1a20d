#include "huber.h"
#include "kernels/backend/cuda/loops.cuh"

template void holdfast::kernels::run(Cuda&, const Huber&);
