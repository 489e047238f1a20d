// One matrix product over the whole batch for each tap that joins a pixel q of x to a pixel p of y:
//
//   y[:, p] += x[:, q] W[tap]^T        dx[:, q] += dy[:, p] W[tap]        dW[tap] += dy[:, p]^T x[:, q]
//
// so no padding is multiplied: a 1x1 map takes a ninth of a direct convolution's work. Threads split the channels.
#include "kernels/conv/small_map_convolution.h"

#include "kernels/conv/convolution_pass.h"
#include "kernels/gemm/gemm.h"

namespace holdfast::kernels {
namespace {

// A map as an fp32 matrix, an image to a row.
struct Images {
  int channels;
  int64_t row_size, stride;
  float* values;

  Images(WorkspaceAllocator& allocator, int batch, int64_t size, int depth)
      : channels(depth),
        row_size(size / batch),
        stride(spread_stride(row_size)),
        values(allocator.floats(batch * stride)) {}
  float* at(int pixel, int64_t channel = 0) const { return values + pixel * channels + channel; }
};

class SmallMap {
 public:
  SmallMap(WorkspaceAllocator& allocator, const Cpu& cpu, const ConvolutionTask& task)
      : cpu_(cpu),
        shape_(task.shape),
        x_(allocator, shape_.batch, shape_.x_size(), shape_.in_channels),
        y_(allocator, shape_.batch, shape_.y_size(), shape_.out_channels),
        panel_floats_(std::max({shape_.in_channels, shape_.out_channels, shape_.batch}) * Panels::kWidth),
        panels_(allocator.floats(cpu.threads() * panel_floats_)) {}

  template <class T>
  void forward(const T* x, const float* w, T* y) const {
    widen(x, x_);
    apply_filters(x_, MatrixView{w, shape_.patch_size()}.transposed(), y_, y);
  }

  template <class T>
  void data_gradient(const T* dy, const float* w, T* dx) const {
    widen(dy, y_);
    apply_filters(y_, MatrixView{w, shape_.patch_size()}, x_, dx);
  }

  template <class T>
  void weight_gradient(const T* x, const T* dy, float* dw) const {
    widen(x, x_);
    widen(dy, y_);
    for_panels(shape_.in_channels, [&](Range channels, const Panels& panel) {
      for (int tap = 0; tap < shape_.kernel * shape_.kernel; ++tap) {
        float* sums = dw + tap * shape_.in_channels + channels.begin;
        bool started = false;
        for_pairs(tap, [&](int in, int out) {
          pack_columns(cpu_.instructions(), {x_.at(in, channels.begin), x_.stride}, shape_.batch, {0, channels.size()},
                       panel);
          multiply(cpu_.instructions(),
                   {shape_.out_channels, channels.size(), shape_.batch, MatrixView{y_.at(out), y_.stride}.transposed(),
                    panel, sums, shape_.patch_size(), std::exchange(started, true)});
        });
        for (int k = 0; !started && k < shape_.out_channels; ++k)
          std::fill_n(sums + k * shape_.patch_size(), channels.size(), 0.0f);
      }
    });
  }

 private:
  // `filters` has a row per channel of `from` and a column per channel of `to`, for the first tap.
  template <class T>
  void apply_filters(const Images& from, MatrixView filters, const Images& to, T* result) const {
    cpu_.for_ranges(shape_.batch, to.stride, [&](auto /*simd*/, Range rows) {
      std::fill_n(to.values + rows.begin * to.stride, rows.size() * to.stride, 0.0f);
    });
    const bool is_forward = &to == &y_;
    for_panels(to.channels, [&](Range channels, const Panels& panel) {
      MatrixView of_tap = filters.from(0, channels.begin);
      for (int tap = 0; tap < shape_.kernel * shape_.kernel; ++tap, of_tap.values += shape_.in_channels) {
        bool packed = false;
        for_pairs(tap, [&](int in, int out) {
          if (!std::exchange(packed, true))
            pack_columns(cpu_.instructions(), of_tap, from.channels, {0, channels.size()}, panel);
          multiply(cpu_.instructions(), {shape_.batch,
                                         channels.size(),
                                         from.channels,
                                         {from.at(is_forward ? in : out), from.stride},
                                         panel,
                                         to.at(is_forward ? out : in, channels.begin),
                                         to.stride,
                                         /*accumulate=*/true});
        });
      }
    });
    cpu_.for_ranges(shape_.batch, to.row_size, [&]<class S>(S, Range rows) {
      for (int64_t i = rows.begin; i < rows.end; ++i)
        copy_values<S>(to.values + i * to.stride, result + i * to.row_size, to.row_size);
    });
  }

  template <class T>
  void widen(const T* map, const Images& to) const {
    cpu_.for_ranges(shape_.batch, to.row_size, [&]<class S>(S, Range rows) {
      for (int64_t i = rows.begin; i < rows.end; ++i)
        copy_values<S>(map + i * to.row_size, to.values + i * to.stride, to.row_size);
    });
  }

  // visit(up to a panel of channels, this thread's room to pack them in).
  template <class Visit>
  void for_panels(int channels, const Visit& visit) const {
    cpu_.for_parts(cpu_.threads(), [&](int part) {
      const Range strips = Range{0, channels / kColumnMultiple}.part(part, cpu_.threads());
      const int64_t end = strips.end * kColumnMultiple;
      for (int64_t first = strips.begin * kColumnMultiple; first < end; first += Panels::kWidth) {
        const Range own{first, std::min(first + Panels::kWidth, end)};
        visit(own, Panels::row_major(panels_ + part * panel_floats_, own.size()));
      }
    });
  }

  // visit(pixel of x, pixel of y) for each pair that this tap joins.
  template <class Visit>
  void for_pairs(int tap, const Visit& visit) const {
    for (int out = 0; out < shape_.out_height() * shape_.out_width(); ++out) {
      const int row = out / shape_.out_width() * shape_.stride + tap / shape_.kernel - shape_.pad();
      const int column = out % shape_.out_width() * shape_.stride + tap % shape_.kernel - shape_.pad();
      if (row >= 0 && row < shape_.height && column >= 0 && column < shape_.width)
        visit(row * shape_.width + column, out);
    }
  }

  const Cpu& cpu_;
  ConvolutionShape shape_;
  Images x_, y_;
  int64_t panel_floats_;
  float* panels_;
};

}  // namespace

bool is_small_map(const ConvolutionShape& shape) {
  return shape.out_height() * shape.out_width() <= 4 && shape.in_channels % kColumnMultiple == 0 &&
         shape.out_channels % kColumnMultiple == 0;
}

size_t small_map_workspace_bytes(const Cpu& cpu, const ConvolutionTask& task) {
  return workspace_bytes_of<SmallMap>(cpu, task);
}

void run_small_map(Cpu& cpu, const Convolution& convolution) {
  WorkspaceAllocator allocator(cpu.workspace);
  run_pass(SmallMap(allocator, cpu, convolution.task), convolution);
}

}  // namespace holdfast::kernels
