// From names as the files give them to the order that training uses.
#pragma once

#include "data/loader/load.h"
#include "data/readers/listing.h"

namespace holdfast {

// Makes one table of classes for all domains: the request's if it has one, else the files' numbers, else natural order.
void arrange_classes(Listing& listing, const DataRequest& request, Findings& findings);

// Keeps the requested domains, in their order, and groups the samples by domain.
void arrange_domains(Listing& listing, const DataRequest& request, Findings& findings);

// Notes the domains that have no test split, and drops the samples that are not to be read.
void arrange_splits(Listing& listing, const DataRequest& request, Findings& findings);

}  // namespace holdfast
