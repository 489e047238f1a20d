#pragma once

namespace holdfast::kernels {

// To be called before each piece of work on `threads` threads: shortens OpenMP's spinning while the machine is crowded.
void spin_less_if_crowded(int threads);

}  // namespace holdfast::kernels
