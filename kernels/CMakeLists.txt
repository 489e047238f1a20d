holdfast_library(host
  SOURCES backend/host/control_groups.cpp backend/host/files.cpp backend/host/host_memory.cpp backend/host/threads.cpp)

holdfast_library(kernels
  SOURCES backend/cpu/cpu.cpp backend/cpu/crowding.cpp
          attention/attention_cpu.cpp
          conv/convolution_cpu.cpp conv/convolution_folded_cpu.cpp conv/direct_convolution.cpp conv/folded_direct.cpp
          conv/folded_winograd.cpp conv/small_map_convolution.cpp conv/winograd.cpp
          fusion/fused_ops.cpp
          gemm/gemm.cpp gemm/dense_cpu.cpp gemm/matmul.cpp
          loss/pairs_cpu.cpp loss/rows_cpu.cpp
          norm/batch_norm_cpu.cpp norm/batch_norm_grid.cpp norm/layer_norm_cpu.cpp
          optim/update_cpu.cpp
          pool/pooling_cpu.cpp
  USES holdfast_host)
target_compile_definitions(holdfast_kernels PUBLIC HOLDFAST_HAS_CUDA=$<BOOL:${HOLDFAST_HAS_CUDA}>
                                                   HOLDFAST_HAS_ONEDNN=$<BOOL:${HOLDFAST_HAS_ONEDNN}>)

if(HOLDFAST_HAS_ONEDNN)
  target_sources(holdfast_kernels PRIVATE conv/onednn.cpp)
  target_link_libraries(holdfast_kernels PRIVATE holdfast_onednn)
endif()

if(HOLDFAST_HAS_CUDA)
  target_sources(holdfast_kernels PRIVATE
    backend/cuda/cublas.cpp backend/cuda/cuda.cpp backend/cuda/cudnn.cpp backend/cuda/shared_library.cpp
    conv/convolution_plans.cpp)
  holdfast_cuda_sources(holdfast_kernels
    attention/attention.cu
    backend/cuda/loops.cu backend/cuda/through_fp16.cu
    conv/convolution_folded.cu
    fusion/fused_ops.cu
    gemm/dense.cu
    loss/pairs.cu loss/rows.cu
    norm/batch_norm.cu norm/layer_norm.cu
    pool/pooling.cu)
  target_link_libraries(holdfast_kernels PUBLIC holdfast_cuda_runtime)
endif()
