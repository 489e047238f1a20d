// What is read off an accuracy matrix, whose [i][j] is the accuracy on domain j after learning domain i.
#pragma once

#include <optional>
#include <vector>

namespace holdfast {

using AccuracyMatrix = std::vector<std::vector<double>>;

// Over the domains learnt so far, one per row. They weigh equally, whatever their size.
struct Metrics {
  double last_accuracy = 0;
  // Both are means over all domains but the last, so with one domain there are none.
  std::optional<double> backward_transfer;  // accuracy now, minus that just after the domain was learnt
  std::optional<double> forgetting;         // that drop, if it is one, as a share of the earlier accuracy

  static Metrics of(const AccuracyMatrix& accuracy);
};

}  // namespace holdfast
