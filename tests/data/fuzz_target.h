// Feeds arbitrary bytes to a parser. It may accept them or throw an Error; anything else is a fault.
#pragma once

#include "data/codecs/codecs.h"
#include "data/readers/layouts.h"
#include "tests/data/files.h"

namespace holdfast::testing {

enum class Parser {
  list,
  manifest,
  image_array,
  label_array,
  image,
  exif,
  xmp,
  image_idx,
  label_idx,
  json_lines,
  one_hot,
  other_list
};
constexpr int kParsers = 12;

class FuzzTarget {
 public:
  FuzzTarget() {
    write_file(folder_ / "p/0.ppm", marked_image(0));
    write_file(folder_ / "q/0.ppm", marked_image(1));
  }

  // Input that each parser accepts.
  static std::string seed(Parser parser) {
    using namespace std::string_literals;
    switch (parser) {
      case Parser::list:
        return "\uFEFFp/0.ppm 0\r\n\n\"q\\a b.ppm\"\t12\n# note\n";
      case Parser::manifest:
        return "title\nPath;label;domain;split;notes\r\np/0.ppm;1.0;a;train;\"x\"\"\n;\"\n\n \"p/1.ppm\" ;2;b;test\n";
      case Parser::image_array:
        return npy_file("|u1", "2, 1, 2, 3", "abcdefghijkl");
      case Parser::label_array:
        return npy_file("<i2", "2,", "\1\0\1\0"s);
      case Parser::image:
        return "P5 # note\n2 2 4095\n\1\2\3\4\5\6\7\10";
      case Parser::exif:
        return "Exif\0\0MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0\6\0\0\0\0\0\0"s;
      case Parser::xmp:
        return "<x tiff:Orientation='6'/>";
      case Parser::json_lines:
        return "{\"file_name\": \"p/0.ppm\", \"label\": [1], \"box\": {\"x\": 1e3}}\r\n\n{\"label\": 7, \"file_name\": "
               "\"P/00\"}";
      case Parser::one_hot:
        return "filename, cat, dog\np/0, 1, 0\ns3://a/b?d=%71/0.ppm, FALSE, 1.0\n";
      case Parser::other_list:
        return "p/0.ppm\tcat\t0\t9\np/0.ppm dog\n";
      case Parser::image_idx:
        return idx_file({2, 2, 3}, "abcdefghijkl");
      case Parser::label_idx:
        return idx_file({2}, "\1\1");
    }
    return {};
  }

  bool accepts(Parser parser, std::string_view bytes) const {
    try {
      return parse(parser, bytes);
    } catch (const Error&) {
      return false;
    }
  }

 private:
  bool parse(Parser parser, std::string_view bytes) const {
    switch (parser) {
      case Parser::list:
        return lists("a_train.txt", bytes);
      case Parser::manifest:
        return lists("table.csv", bytes);
      case Parser::image_array:
        return loads(bytes, seed(Parser::label_array));
      case Parser::label_array:
        return loads(seed(Parser::image_array), bytes);
      case Parser::image:
        return decode_image(bytes, kFullBitDepth).area() > 0;
      case Parser::exif:
        return orientation_in(bytes, "") > 1;
      case Parser::xmp:
        return orientation_in("", bytes) > 1;
      case Parser::json_lines:
        return lists("table.jsonl", bytes);
      case Parser::one_hot:
        return lists("_classes.csv", bytes);
      case Parser::other_list:
        return lists("p.txt", bytes);
      case Parser::image_idx:
        return loads_idx(bytes, seed(Parser::label_idx));
      case Parser::label_idx:
        return loads_idx(seed(Parser::image_idx), bytes);
    }
    return false;
  }

  // Overwriting in place would make the file system flush each time.
  void put(const std::string& name, std::string_view bytes) const {
    std::filesystem::remove(folder_ / name);
    write_file(folder_ / name, bytes);
  }

  bool lists(const std::string& name, std::string_view bytes) const {
    put(name, bytes);
    Findings findings([](const std::string&) {});
    const Listing listing = list_source({.source = folder_ / name}, findings);
    for (const Sample& sample : listing.samples) {
      if (sample.label < 0 || sample.label >= listing.classes.size()) throw std::logic_error("a label has no class");
    }
    return !listing.samples.empty() && findings.errors().empty();
  }

  bool loads(std::string_view images, std::string_view labels) const {
    put("arrays/a.npy", images);
    put("arrays/a_labels.npy", labels);
    return load_dataset({.source = folder_ / "arrays", .cache = false}).rows() > 0;
  }

  bool loads_idx(std::string_view images, std::string_view labels) const {
    put("idx/train-images-idx3-ubyte", images);
    put("idx/train-labels-idx1-ubyte", labels);
    return load_dataset({.source = folder_ / "idx", .validation = 0.5, .cache = false}).rows() > 0;
  }

  ScratchFolder folder_;
};

}  // namespace holdfast::testing
