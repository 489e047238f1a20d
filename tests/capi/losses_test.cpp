// Values by hand, and bad arguments. tests/interop/capi_test.py holds the losses to PyTorch.
#include <cmath>

#include "tests/capi/support.h"

namespace holdfast::testing {
namespace {

struct OnCpu {
  holdfast_losses* losses = nullptr;
  float z[6] = {2, 0, 3, 0, 0, 1}, other[6] = {}, dz[6] = {7, 7}, dz2[6] = {7, 7}, loss = 7;
  const int32_t labels[3] = {-5, -5, 9};

  OnCpu() { REQUIRE_OK(holdfast_losses_on_cpu(1, &losses)); }
  ~OnCpu() { holdfast_losses_destroy(losses); }
};

TEST_CASE_FIXTURE(OnCpu, "the losses of a few rows") {
  REQUIRE_OK(holdfast_mse_loss(losses, HOLDFAST_FP32, 3, 2, z, other, &loss, dz));
  CHECK(loss == doctest::Approx(14.0 / 6));
  CHECK(dz[2] == doctest::Approx(1));
  REQUIRE_OK(holdfast_kl_loss(losses, HOLDFAST_FP32, 1, 2, z, other, 2, &loss, dz));
  CHECK(loss == doctest::Approx(std::log(std::cosh(0.5))));
  REQUIRE_OK(holdfast_contrastive_loss(losses, HOLDFAST_FP32, 3, 2, z, labels, 0.5, &loss, dz));
  CHECK(loss == doctest::Approx(2 * std::log1p(std::exp(-2)) / 3));
}

TEST_CASE_FIXTURE(OnCpu, "too few rows give zeros") {
  REQUIRE_OK(holdfast_discrepancy_loss(losses, HOLDFAST_FP32, 1, 2, z, other, &loss, dz, dz2));
  CHECK(std::vector{loss, dz[0], dz[1], dz2[0], dz2[1]} == std::vector<float>(5));
  loss = 7;
  REQUIRE_OK(holdfast_mse_loss(losses, HOLDFAST_BF16, 0, 2, nullptr, nullptr, &loss, nullptr));
  CHECK(loss == 0);
}

TEST_CASE_FIXTURE(OnCpu, "a loss refuses bad arguments, and writes nothing") {
  constexpr int kFp32 = HOLDFAST_FP32;
  CHECK_REFUSED(holdfast_mse_loss(nullptr, kFp32, 3, 2, z, other, &loss, dz), "losses is null");
  CHECK_REFUSED(holdfast_mse_loss(losses, 0, 3, 2, z, other, &loss, dz), "dtype is 0");
  CHECK_REFUSED(holdfast_mse_loss(losses, kFp32, -3, 2, z, other, &loss, dz), "rows, not -3");
  CHECK_REFUSED(holdfast_mse_loss(losses, kFp32, 3, 0, z, other, &loss, dz), "columns, not 0");
  CHECK_REFUSED(holdfast_mse_loss(losses, kFp32, 3, 2, z, nullptr, &loss, dz), "target is null");
  CHECK_REFUSED(holdfast_mse_loss(losses, kFp32, 3, 2, z, other, nullptr, dz), "loss is null");
  CHECK_REFUSED(holdfast_mse_loss(losses, kFp32, 3, 2, z, other, &loss, nullptr), "dz is null");
  CHECK_REFUSED(holdfast_mse_loss(losses, kFp32, 2, 2, z, other, &loss, z + 2), "dz overlaps z");
  CHECK_REFUSED(holdfast_mse_loss(losses, kFp32, 1, 2, reinterpret_cast<char*>(z) + 1, other, &loss, dz), "aligned");
  CHECK_REFUSED(holdfast_kl_loss(losses, kFp32, 3, 2, z, other, NAN, &loss, dz), "temperature");
  CHECK_REFUSED(holdfast_contrastive_loss(losses, kFp32, 3, 2, z, nullptr, 1, &loss, dz), "labels is null");
  CHECK_REFUSED(holdfast_contrastive_loss(losses, kFp32, 65537, 2, z, labels, 1, &loss, dz), "65536");
  CHECK_REFUSED(holdfast_discrepancy_loss(losses, kFp32, 3, 2, z, other, &loss, dz, dz), "overlaps");
  CHECK(std::vector{loss, dz[0]} == std::vector<float>{7, 7});

  holdfast_losses* none = nullptr;
  CHECK_REFUSED(holdfast_losses_on_cpu(-1, &none), "threads is -1");
  CHECK(holdfast_losses_on_cuda(9999, nullptr, &none) == HOLDFAST_DEVICE_ERROR);
}

}  // namespace
}  // namespace holdfast::testing
