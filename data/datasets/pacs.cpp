// PACS's own lists: DOMAIN_train_kfold.txt to train on, and DOMAIN_crossval_kfold.txt to test on.
// DOMAIN_test_kfold.txt is not used, for it holds the whole domain, training images included.
#include "data/datasets/benchmarks.h"
#include "data/readers/listed.h"

namespace holdfast {

std::optional<Listing> list_pacs(const LayoutContext& context) {
  constexpr std::pair<std::string_view, Split> kEndings[] = {{"_train_kfold.txt", Split::train},
                                                             {"_crossval_kfold.txt", Split::test}};
  ListedImages images(context, "PACS's lists");
  bool found = false;
  for (const auto& [ending, split] : kEndings) {
    for (const std::string& name : context.names) {
      if (!name.ends_with(ending)) continue;
      read_list(name, {name.substr(0, name.size() - ending.size()), split}, images, context);
      found = true;
    }
  }
  if (!found) return std::nullopt;

  // The publisher's labels count from 1, and some copies' from 0. The folders' names hold for both.
  Listing listing = images.finish();
  listing.numbered = false;
  listing.classes.assign({});
  for (Sample& sample : listing.samples) sample.label = listing.classes.add(folder_of(sample.file));
  return listing;
}

}  // namespace holdfast
