// The domains of one holdfast_learn(), as the Loader of a Trainer.
#pragma once

#include <holdfast/holdfast.h>

#include <span>

#include "methods/trainer/history.h"

namespace holdfast::capi {

class GivenDomains {
 public:
  // Checks all but the bytes of encoded images. `earlier` are the domains that may be given only to be scored.
  GivenDomains(std::span<const holdfast_domain> domains, std::span<const std::string> earlier);

  size_t count_to_learn() const { return to_learn_.size(); }
  // An earlier domain that was not given is scored on its files, if it had any.
  Dataset load(const DataRequest& request, const LoadObserver& observer) const;

 private:
  std::vector<holdfast_domain> to_learn_, to_score_;
};

}  // namespace holdfast::capi
