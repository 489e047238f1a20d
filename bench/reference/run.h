// A whole training run as PyTorch computed it in float64. tests/golden/README.md describes the files.
#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>

#include "engine/checks/cases.h"

namespace holdfast::reference {

struct Run {
  Run(const std::filesystem::path& golden, const std::string& name);

  // Trains as it did. In fp32 that holds the losses, accuracies and logits to it, and in bf16 the losses.
  std::vector<checks::Deviation> compare(std::unique_ptr<Device> device, DType dtype) const;

  nlohmann::json trace;
  std::filesystem::path images;
  Settings settings;
};

}  // namespace holdfast::reference
