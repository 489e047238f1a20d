#include "bench/reference/layers.h"

#include <cmath>

namespace holdfast::reference {
namespace {

// visit(index in x, in w, in y) for the first channel of every product in the definition.
template <class Visit>
void for_each_tap(const kernels::ConvolutionShape& shape, const Visit& visit) {
  const int pad = shape.kernel / 2, taps = shape.kernel * shape.kernel;
  int64_t y = 0;
  for (int64_t n = 0; n < shape.batch; ++n) {
    for (int top = -pad; top + shape.kernel <= shape.height + pad; top += shape.stride) {
      for (int left = -pad; left + shape.kernel <= shape.width + pad; left += shape.stride) {
        for (int64_t k = 0; k < shape.out_channels; ++k, ++y) {
          for (int tap = 0; tap < taps; ++tap) {
            const int row = top + tap / shape.kernel, column = left + tap % shape.kernel;
            if (row < 0 || row >= shape.height || column < 0 || column >= shape.width) continue;
            visit(((n * shape.height + row) * shape.width + column) * shape.in_channels,
                  (k * taps + tap) * shape.in_channels, y);
          }
        }
      }
    }
  }
}

// One channel of one group.
struct Channel {
  int64_t first, step, count;

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (int64_t i = 0; i < count; ++i) visit(first + i * step);
  }
  template <class Term>
  double mean(const Term& term) const {
    double sum = 0;
    for_each([&](int64_t i) { sum += term(i); });
    return sum / static_cast<double>(count);
  }
};

// visit(channel number, its elements, mean, variance), group by group.
template <class Visit>
void for_each_channel(const BatchNorm& layer, const Visit& visit) {
  const int64_t channels = std::ssize(layer.weight);
  int64_t start = 0;
  for (const int64_t pixels : layer.groups.empty() ? std::vector{std::ssize(layer.x) / channels} : layer.groups) {
    for (int64_t c = 0; c < channels; ++c) {
      const Channel channel{start + c, channels, pixels};
      if (layer.groups.empty()) {
        visit(c, channel, layer.running[c], layer.running[channels + c]);
      } else {
        const double mean = channel.mean([&](int64_t i) { return layer.x[i]; });
        visit(c, channel, mean, channel.mean([&](int64_t i) { return (layer.x[i] - mean) * (layer.x[i] - mean); }));
      }
    }
    start += pixels * channels;
  }
}

double deviation(double variance) { return std::sqrt(variance + 1e-5); }

}  // namespace

Values convolution(const kernels::ConvolutionTask& task, const Values& first, const Values& second) {
  using Pass = kernels::ConvolutionPass;
  Values result(task.result_size());
  const int channels = task.shape.in_channels;
  for_each_tap(task.shape, [&](int64_t x, int64_t w, int64_t y) {
    if (task.pass == Pass::forward) {
      double sum = 0;
      for (int c = 0; c < channels; ++c) sum += first[x + c] * second[w + c];
      result[y] += sum;
    } else {
      const auto [to, from] = task.pass == Pass::data_gradient ? std::pair(x, w) : std::pair(w, x);
      const double dy = second[y];
      for (int c = 0; c < channels; ++c) result[to + c] += dy * first[from + c];
    }
  });
  return result;
}

BatchNorm::Forward BatchNorm::forward() const {
  Forward out{Values(x.size()), running};
  for_each_channel(*this, [&](int64_t c, const Channel& channel, double mean, double variance) {
    channel.for_each([&](int64_t i) { out.y[i] = (x[i] - mean) * weight[c] / deviation(variance) + bias[c]; });
    if (groups.empty()) return;
    const auto count = static_cast<double>(channel.count);
    out.running[c] = 0.9 * out.running[c] + 0.1 * mean;
    out.running[channel.step + c] = 0.9 * out.running[channel.step + c] + 0.1 * variance * count / (count - 1);
  });
  return out;
}

BatchNorm::Backward BatchNorm::backward(const Values& dy) const {
  Backward out{Values(x.size()), Values(weight.size()), Values(weight.size())};
  for_each_channel(*this, [&](int64_t c, const Channel& channel, double mean, double variance) {
    const auto standardised = [&](int64_t i) { return (x[i] - mean) / deviation(variance); };
    const double shift = channel.mean([&](int64_t i) { return dy[i]; });
    const double tilt = channel.mean([&](int64_t i) { return dy[i] * standardised(i); });
    channel.for_each(
        [&](int64_t i) { out.dx[i] = weight[c] / deviation(variance) * (dy[i] - shift - standardised(i) * tilt); });
    out.dweight[c] += tilt * static_cast<double>(channel.count);
    out.dbias[c] += shift * static_cast<double>(channel.count);
  });
  return out;
}

std::vector<int64_t> max_pool_winners(const Shape& shape, const Values& x) {
  const int64_t height = shape[1], width = shape[2], channels = shape[3];
  std::vector<int64_t> winners;
  for (int64_t n = 0; n < shape[0]; ++n) {
    for (int64_t row = 0; row < height; row += 2) {
      for (int64_t column = 0; column < width; column += 2) {
        for (int64_t c = 0; c < channels; ++c) {
          int64_t& best = winners.emplace_back(-1);
          for (int64_t i = std::max<int64_t>(row - 1, 0); i < std::min(row + 2, height); ++i) {
            for (int64_t j = std::max<int64_t>(column - 1, 0); j < std::min(column + 2, width); ++j) {
              const int64_t at = ((n * height + i) * width + j) * channels + c;
              if (best < 0 || x[at] > x[best]) best = at;
            }
          }
        }
      }
    }
  }
  return winners;
}

Values max_pool(const Shape& shape, const Values& x) {
  Values y;
  for (const int64_t winner : max_pool_winners(shape, x)) y.push_back(x[winner]);
  return y;
}

Values mean_pool(const Shape& shape, const Values& x) {
  Values y(shape[0] * shape[3]);
  for (int64_t i = 0; i < shape.size(); ++i) {
    y[i / shape.row_size() * shape[3] + i % shape[3]] += x[i] / static_cast<double>(shape[1] * shape[2]);
  }
  return y;
}

}  // namespace holdfast::reference
