#include "data/datasets/benchmarks.h"

#include "data/datasets/downloads.h"
#include "data/datasets/search.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

struct Benchmark {
  std::string name;
  int classes;
  std::vector<std::string> domains;  // in order; empty for all, sorted naturally
  std::vector<std::string> markers;  // files that tell the publisher's folder
  bool has_download = true;
  std::string_view manual_downloads;
};

const std::vector<Benchmark>& benchmarks() {
  static const std::vector<Benchmark> all{
      {.name = "icifar20", .classes = 20, .markers = {"train.bin"}},
      {.name = "dn4il",
       .classes = 100,
       .domains = {"real", "clipart", "infograph", "painting", "sketch", "quickdraw"},
       .markers = {"real_train.txt"}},
      {.name = "digits",
       .classes = 10,
       .domains = {"mnist", "mnist_m", "svhn", "syn"},
       .manual_downloads = "MNIST-M and SynDigits are at http://yaroslav.ganin.net/ and go into mnist_m/ and syn/"},
      {.name = "pictures",
       .classes = 7,
       .domains = {"sketch", "cartoon", "art_painting", "photo"},
       .markers = {"sketch_train_kfold.txt"},
       .has_download = false,
       .manual_downloads =
           "PACS's kfold/ folder and *_kfold.txt lists are at https://sketchx.eecs.qmul.ac.uk/downloads/"},
      {.name = "processing",
       .classes = 10,
       .domains = {"brightness", "grayscale", "sharpness", "contrast"},
       .markers = {"train_X.bin"}},
      {.name = "split-cifar100", .classes = 100, .markers = {"train.bin"}}};
  return all;
}

const Benchmark& benchmark_named(std::string_view name) {
  for (const Benchmark& benchmark : benchmarks()) {
    if (benchmark.name == name) return benchmark;
  }
  fail(ErrorKind::usage, "--preset {} is not one of {}", name, some_of(benchmark_names()));
}

std::string how_to_get(const Benchmark& benchmark) {
  if (!benchmark.has_download) return std::string(benchmark.manual_downloads);
  return fmt::format("run `holdfast get {}`{}{}", benchmark.name, benchmark.manual_downloads.empty() ? "" : "; ",
                     benchmark.manual_downloads);
}

void locate_files(const Benchmark& benchmark, DataRequest& request) {
  if (request.source.empty()) {
    request.source = download_path(benchmark.name);
    if (std::error_code absent; !fs::exists(request.source, absent) || fs::is_empty(request.source, absent)) {
      fail(ErrorKind::data, "--preset {} needs --data, or its files in {}: {}", benchmark.name, request.source,
           how_to_get(benchmark));
    }
  }
  if (benchmark.markers.empty() || !request.layout.empty()) return;

  const auto published = find_folder(request.source, benchmark.markers);
  const bool has_lists = published && benchmark.markers[0].ends_with(".txt");
  const auto domain_folders = published && !has_lists ? std::nullopt : find_folder(request.source, benchmark.domains);
  if (has_lists && request.image_root.empty()) request.image_root = domain_folders.value_or("");
  request.source = published.value_or(domain_folders.value_or(request.source));
}

std::vector<std::string> domains_in_order(const Benchmark& benchmark, const Listing& listing, const std::string& source,
                                          Findings& findings) {
  const std::vector<std::string>& present = listing.domains.names();
  std::vector<std::string> found, missing;
  for (const std::string& wanted : benchmark.domains) {
    auto name = find_domain(present, wanted);
    if (!name && wanted == "syn" && (name = find_domain(present, "usps"))) {
      findings.notice("SynDigits is absent, so USPS is the fourth domain; results do not compare with the paper's");
    }
    name ? found.push_back(*name) : missing.push_back(wanted);
  }
  if (!missing.empty()) {
    fail(ErrorKind::data, "--preset {} needs {}, but {} has {}: choose from those with --domains, or {}{}",
         benchmark.name, some_of(missing), source, some_of(present), benchmark.has_download ? "" : "add them; ",
         how_to_get(benchmark));
  }
  return found;
}

}  // namespace

std::vector<std::string> benchmark_names() {
  std::vector<std::string> names;
  for (const Benchmark& benchmark : benchmarks()) names.push_back(benchmark.name);
  return names;
}

std::string_view manual_downloads(std::string_view name) {
  for (const Benchmark& benchmark : benchmarks()) {
    if (benchmark.name == name) return benchmark.manual_downloads;
  }
  return {};
}

Listing list_benchmark(DataRequest& request, Findings& findings) {
  const Benchmark& benchmark = benchmark_named(request.benchmark);
  if (request.source == "demo") return list_demo();
  locate_files(benchmark, request);
  Listing listing = list_source(request, findings);
  if (listing.samples.empty()) {
    findings.error("{} holds no files of --preset {}: {}", request.source, benchmark.name, how_to_get(benchmark));
    return listing;
  }

  if (request.domains.empty()) request.domains = domains_in_order(benchmark, listing, request.source, findings);
  for (std::string& name : request.domains) name = find_domain(listing.domains.names(), name).value_or(name);
  if (listing.classes.size() != benchmark.classes) {
    findings.notice("{} has {} classes, but {} has {}; results do not compare with the paper's", request.source,
                    listing.classes.size(), benchmark.name, benchmark.classes);
  }
  return listing;
}

}  // namespace holdfast
