// With P[pixel, (r, s, c)] the patch of x under each output pixel and W[k, (r, s, c)] the filters:
//
//   y = P W^T        dP = dy W, added back onto dx        dW = dy^T P
//
// so a strided layer multiplies no zeros. Patches exist only a block at a time, in fp32, in each thread's scratch.
#include "kernels/conv/direct_convolution.h"

#include <numeric>

#include "kernels/conv/convolution_pass.h"
#include "kernels/gemm/gemm.h"

namespace holdfast::kernels {
namespace {

constexpr int kBlockPixels = 96, kBlockFilters = 24;

// visit(row of the block, offset in the patch, offset in x, count) for every run of a patch that lies inside the
// image. Under one filter row, x is contiguous.
template <class Visit>
void for_patch_runs(const ConvolutionShape& shape, Range pixels, const Visit& visit) {
  const int out_width = shape.out_width(), out_height = shape.out_height();
  int column = pixels.begin % out_width, row = pixels.begin / out_width % out_height;
  int64_t image = pixels.begin / out_width / out_height;
  for (int64_t i = 0; i < pixels.size(); ++i) {
    const int top = row * shape.stride - shape.pad(), left = column * shape.stride - shape.pad();
    const int first = std::max(0, -left), count = std::min(shape.kernel, shape.width - left) - first;
    for (int r = std::max(0, -top); r < std::min(shape.kernel, shape.height - top); ++r) {
      visit(i, (r * shape.kernel + first) * shape.in_channels,
            ((image * shape.height + top + r) * shape.width + left + first) * shape.in_channels,
            count * shape.in_channels);
    }
    if (++column == out_width) {
      column = 0;
      if (++row == out_height) row = 0, ++image;
    }
  }
}

class Direct {
 public:
  Direct(WorkspaceAllocator& allocator, const Cpu& cpu, const ConvolutionTask& task)
      : cpu_(cpu),
        shape_(task.shape),
        patch_columns_(round_up(shape_.patch_size(), kColumnMultiple)),
        patch_stride_(spread_stride(patch_columns_)),
        y_stride_(spread_stride(shape_.out_channels)),
        images_per_block_(std::max(1, kBlockPixels / (shape_.out_height() * shape_.out_width()))),
        // Threads that split the filters need no partial sums of their own, but each gathers every patch.
        filter_parts_(std::gcd(cpu.threads(), std::max(1, shape_.out_channels / 128))),
        pixel_parts_(cpu.threads() / filter_parts_) {
    int64_t extra_floats = 0;
    if (has_few_pixels(task)) {
      extra_floats = Panels::packed_floats(shape_.patch_size(), shape_.out_pixels()) + kBlockFilters * kBlockPixels;
    } else if (task.pass == ConvolutionPass::forward) {
      shared_ = allocator.floats(Panels::packed_floats(shape_.patch_size(), shape_.out_channels));
    } else if (task.pass == ConvolutionPass::data_gradient) {
      shared_ = allocator.floats(Panels::packed_floats(shape_.out_channels, shape_.patch_size()));
      extra_floats = round_up(images_per_block_ * image_size(), kColumnMultiple);
    } else {
      shared_ = allocator.floats(pixel_parts_ * shape_.out_channels * patch_stride_);
    }
    thread_floats_ = kBlockPixels * (patch_stride_ + y_stride_) + extra_floats;
    per_thread_ = allocator.floats(cpu.threads() * thread_floats_);
  }

  template <class T>
  void forward(const T* x, const float* w, T* y) const {
    if (has_few_pixels({shape_, ConvolutionPass::forward})) return forward_transposed(x, w, y);
    const int filters = shape_.out_channels;
    const Panels weights = Panels::packed(shared_, shape_.patch_size(), filters);
    pack_in_parallel(cpu_, MatrixView{w, shape_.patch_size()}.transposed(), shape_.patch_size(), filters, weights);
    cpu_.in_parallel(cpu_.threads(), [&]<class S>(S, int part) {
      for_blocks(Range{0, shape_.out_pixels()}.part(part, cpu_.threads()), [&](Range pixels) {
        gather_patches<S>(x, pixels, patches(part));
        multiply(cpu_.instructions(), {pixels.size(),
                                       filters,
                                       shape_.patch_size(),
                                       {patches(part), patch_stride_},
                                       weights,
                                       y_block(part),
                                       y_stride_});
        for (int64_t i = 0; i < pixels.size(); ++i) {
          copy_values<S>(y_block(part) + i * y_stride_, y + (pixels.begin + i) * filters, filters);
        }
      });
    });
  }

  template <class T>
  void data_gradient(const T* dy, const float* w, T* dx) const {
    const Panels weights = Panels::packed(shared_, shape_.out_channels, shape_.patch_size());
    pack_in_parallel(cpu_, {w, shape_.patch_size()}, shape_.out_channels, shape_.patch_size(), weights);
    const int64_t image_pixels = shape_.out_pixels() / shape_.batch;
    cpu_.in_parallel(cpu_.threads(), [&]<class S>(S, int part) {
      const Range own = Range{0, shape_.batch}.part(part, cpu_.threads());  // patches overlap, so whole images
      float* sums = extra(part);
      for (int64_t image = own.begin; image < own.end; image += images_per_block_) {
        const int64_t images = std::min<int64_t>(images_per_block_, own.end - image);
        std::fill_n(sums, images * image_size(), 0.0f);
        for_blocks({image * image_pixels, (image + images) * image_pixels}, [&](Range pixels) {
          gather_dy<S>(dy, pixels, {0, shape_.out_channels}, y_block(part));
          multiply(cpu_.instructions(), {pixels.size(),
                                         patch_columns_,
                                         shape_.out_channels,
                                         {y_block(part), y_stride_},
                                         weights,
                                         patches(part),
                                         patch_stride_});
          for_patch_runs(shape_, pixels, [&](int64_t i, int in_patch, int64_t in_x, int count) {
            copy_values<S, true>(patches(part) + i * patch_stride_ + in_patch, sums + (in_x - image * image_size()),
                                 count);
          });
        });
        copy_values<S>(sums, dx + image * image_size(), images * image_size());
      }
    });
  }

  template <class T>
  void weight_gradient(const T* x, const T* dy, float* dw) const {
    const auto partial = [&](int pixel_part, int64_t filter) {
      return shared_ + (pixel_part * shape_.out_channels + filter) * patch_stride_;
    };
    cpu_.in_parallel(cpu_.threads(), [&]<class S>(S, int part) {
      const Range filters = Range{0, shape_.out_channels}.part(part % filter_parts_, filter_parts_);
      float* sums = partial(part / filter_parts_, filters.begin);
      std::fill_n(sums, filters.size() * patch_stride_, 0.0f);
      for_blocks(Range{0, shape_.out_pixels()}.part(part / filter_parts_, pixel_parts_), [&](Range pixels) {
        gather_patches<S>(x, pixels, patches(part));
        gather_dy<S>(dy, pixels, filters, y_block(part));
        multiply(cpu_.instructions(),
                 {filters.size(), patch_columns_, pixels.size(), MatrixView{y_block(part), y_stride_}.transposed(),
                  Panels::row_major(patches(part), patch_stride_), sums, patch_stride_, /*accumulate=*/true});
      });
    });
    cpu_.for_ranges(shape_.out_channels, shape_.patch_size(), [&]<class S>(S, Range filters) {
      for (int64_t filter = filters.begin; filter < filters.end; ++filter) {
        float* row = dw + filter * shape_.patch_size();
        copy_values<S>(partial(0, filter), row, shape_.patch_size());
        for (int other = 1; other < pixel_parts_; ++other)
          copy_values<S, true>(partial(other, filter), row, shape_.patch_size());
      }
    });
  }

 private:
  // y^T = W P^T. The filters are read once, as they lie, while the few patches are packed instead.
  template <class T>
  void forward_transposed(const T* x, const float* w, T* y) const {
    const int64_t pixels = shape_.out_pixels(), depth = shape_.patch_size();
    cpu_.in_parallel(cpu_.threads(), [&]<class S>(S, int part) {
      float* results = extra(part);
      const Panels columns = Panels::packed(results + kBlockFilters * kBlockPixels, depth, pixels);
      gather_patches<S>(x, {0, pixels}, patches(part));
      pack_columns(cpu_.instructions(), MatrixView{patches(part), patch_stride_}.transposed(), depth, {0, pixels},
                   columns);
      const Range own = Range{0, shape_.out_channels}.part(part, cpu_.threads());
      for (int64_t first = own.begin; first < own.end; first += kBlockFilters) {
        const int64_t end = std::min(first + kBlockFilters, own.end), padded = round_up(pixels, S::kLanes);
        Prefetcher ahead((end - first) * padded * depth);
        ahead.add(w + end * depth, w + std::min(end + kBlockFilters, own.end) * depth);
        multiply(cpu_.instructions(), {end - first,
                                       padded,
                                       depth,
                                       {w + first * depth, depth},
                                       columns,
                                       results,
                                       kBlockPixels,
                                       /*accumulate=*/false,
                                       &ahead});
        for (int64_t pixel = 0; pixel < pixels; ++pixel) {
          for (int64_t k = first; k < end; ++k)
            y[pixel * shape_.out_channels + k] = T(results[(k - first) * kBlockPixels + pixel]);
        }
      }
    });
  }

  int64_t image_size() const { return shape_.x_size() / shape_.batch; }
  float* patches(int part) const { return per_thread_ + part * thread_floats_; }
  float* y_block(int part) const { return patches(part) + kBlockPixels * patch_stride_; }
  float* extra(int part) const { return y_block(part) + kBlockPixels * y_stride_; }

  template <class Visit>
  static void for_blocks(Range pixels, const Visit& visit) {
    for (int64_t begin = pixels.begin; begin < pixels.end; begin += kBlockPixels) {
      visit(Range{begin, std::min(begin + kBlockPixels, pixels.end)});
    }
  }

  template <class S, class T>
  void gather_patches(const T* x, Range pixels, float* block) const {
    std::fill_n(block, pixels.size() * patch_stride_, 0.0f);
    for_patch_runs(shape_, pixels, [&](int64_t i, int in_patch, int64_t in_x, int count) {
      copy_values<S>(x + in_x, block + i * patch_stride_ + in_patch, count);
    });
  }

  template <class S, class T>
  void gather_dy(const T* dy, Range pixels, Range filters, float* block) const {
    for (int64_t i = 0; i < pixels.size(); ++i) {
      copy_values<S>(dy + (pixels.begin + i) * shape_.out_channels + filters.begin, block + i * y_stride_,
                     filters.size());
    }
  }

  const Cpu& cpu_;
  ConvolutionShape shape_;
  int64_t patch_columns_, patch_stride_, y_stride_, thread_floats_;
  int images_per_block_, filter_parts_, pixel_parts_;
  float *shared_ = nullptr, *per_thread_;  // shared: the packed filters, or the partial sums of their gradient
};

}  // namespace

bool has_few_pixels(const ConvolutionTask& task) {
  return task.pass == ConvolutionPass::forward &&
         task.shape.out_pixels() <= std::min(kBlockPixels, task.shape.out_channels / 2);
}

size_t direct_workspace_bytes(const Cpu& cpu, const ConvolutionTask& task) {
  return workspace_bytes_of<Direct>(cpu, task);
}

void run_direct(Cpu& cpu, const Convolution& convolution) {
  WorkspaceAllocator allocator(cpu.workspace);
  run_pass(Direct(allocator, cpu, convolution.task), convolution);
}

}  // namespace holdfast::kernels
