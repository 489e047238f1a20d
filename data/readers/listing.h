// What a layout says about a data set, before any image is decoded.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "data/readers/names.h"
#include "kernels/base/format.h"
#include "kernels/base/portable.h"

namespace holdfast {

struct Sample {
  std::string file;
  int32_t domain = 0, label = 0;
  Split split = Split::none;
  int32_t row = -1;             // within `file`, if that holds many images
  int32_t list = -1, line = 0;  // where it is named, if by one of Listing::lists

  std::string path() const { return row < 0 ? file : fmt::format("{}#{}", file, row); }
};

// What reading an image tells of it.
struct ImageFacts {
  uint64_t digest;         // ImageId::file
  uint16_t brightest = 0;  // Image::brightest
};

// Gives the samples' pixels. This one reads image files; arrays and generated sets override it. Thread-safe.
class ImageSource {
 public:
  virtual ~ImageSource() = default;
  virtual ImageSize measure(const Sample& sample) const;
  virtual ImageFacts read(const Sample& sample, ImageSize size, int bit_depth, std::byte* rgb) const;
  virtual bool has_files() const { return true; }
};

// Numbers names in order of appearance.
class NameTable {
 public:
  NameTable(std::string_view what, int limit) : what_(what), limit_(limit) {}

  int32_t add(std::string_view name);
  void assign(std::vector<std::string> names);
  const std::vector<std::string>& names() const { return names_; }
  const std::string& operator[](size_t index) const { return names_[index]; }
  int32_t size() const { return static_cast<int32_t>(names_.size()); }

 private:
  std::string_view what_;
  int limit_;
  std::vector<std::string> names_;
  std::map<std::string, int32_t, std::less<>> indices_;
};

struct Listing {
  Listing();
  void add(Sample sample);
  // Makes the classes 0, 1, ... up to the largest label.
  void number_classes();

  // "list.txt:3: " for a listed sample, to stand before a message; else nothing.
  std::string origin(const Sample& sample) const;
  // The samples of each domain that has any, once they are grouped by domain.
  std::vector<Range> domain_rows() const;

  std::string layout;  // in words, for the user
  NameTable domains, classes;
  bool numbered = false;  // the files give each class its index
  std::vector<Sample> samples;
  std::set<std::string> unread;     // folded names of the domains whose test files --validation left unopened
  std::set<std::string> held_back;  // names of the domains that have no test split
  std::vector<std::string> lists;
  std::shared_ptr<const ImageSource> source = std::make_shared<ImageSource>();
};

bool is_class_number(int64_t label);
std::string describe_bad_class_number(std::string_view label);

// Errors are collected, so that one run shows them all. Notices go to the user at once.
class Findings {
 public:
  explicit Findings(std::function<void(const std::string&)> notice) : notice_(std::move(notice)) {}

  template <class... Args>
  void notice(fmt::format_string<Args...> format, Args&&... args) {
    notice_(fmt::format(format, std::forward<Args>(args)...));
  }
  template <class... Args>
  void error(fmt::format_string<Args...> format, Args&&... args) {
    errors_.push_back(fmt::format(format, std::forward<Args>(args)...));
  }
  const std::vector<std::string>& errors() const { return errors_; }

 private:
  std::function<void(const std::string&)> notice_;
  std::vector<std::string> errors_;
};

}  // namespace holdfast
