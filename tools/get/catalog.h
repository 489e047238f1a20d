// What `holdfast get` can fetch.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace holdfast::get {

// A file or folder of a download.
struct Item {
  std::string path;  // under the download's folder. An archive has it at its top
  std::string url;
  std::string checksum;    // in hex: SHA-256, or MD5 where that is what is published
  std::string unused;      // a file in a tar archive that is not worth unpacking
  bool is_on_hub = false;  // so that the request may carry $HF_TOKEN
};

struct Download {
  std::string name, summary;
  std::vector<Item> items;  // the path of one is empty if it is itself the download

  std::filesystem::path path() const;
};

// With a `mirror`, each file of a data set is looked for under its own name there, and the weights as on the hub.
std::vector<Download> catalog(const std::string& mirror = "");
// Throws for a name that is not in the catalog.
Download find_download(const std::string& name, const std::string& mirror = "");

}  // namespace holdfast::get
