#pragma once

#include <holdfast/holdfast.h>

#include "engine/core/runtime.h"
#include "engine/io/tensor_file.h"

namespace holdfast::capi {

RuntimeOptions runtime_options(const Settings& settings);

// From the model that `read` returns, once the options are known to be good.
holdfast_status create_predictor(holdfast_options options, holdfast_predictor** predictor,
                                 const std::function<TensorFile()>& read) noexcept;

}  // namespace holdfast::capi
