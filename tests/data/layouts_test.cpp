// Folders, lists, manifests, arrays and CIFAR-100.
#include <doctest/doctest.h>

#include "data/limits.h"
#include "tests/data/files.h"

namespace holdfast::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

TEST_CASE("names sort naturally and fold beyond ASCII") {
  const Names sorted = {"", "01", "1", "2", "10", "99999999999999999999999", "B", "a", "a1b", "a2", "a10", "é"};
  for (size_t i = 0; i < sorted.size(); ++i) {
    for (size_t j = 0; j < sorted.size(); ++j) CHECK(natural_less(sorted[i], sorted[j]) == (i < j));
  }
  CHECK(folded("ÄPFEL") == folded("a\u0308pfel"));
  CHECK(folded("hot\u00A0dog") == folded("hot dog"));
  CHECK(folded("Äpfel") != folded("Apfel"));
}

TEST_CASE("folder layouts are recognised") {
  const std::pair<Names, std::string> layouts[] = {
      {{"cat", "dog"}, "set: cat dog / cat dog"},
      {{"TRAIN/cat", "TRAIN/dog", "Test/cat"}, "set: cat cat dog dog / cat cat"},
      {{"bus", "train"}, "set: bus train / bus train"},
      {{"day/bus", "day/train", "night/train"}, "day: bus train / bus train; night: train / train"},
      {{"train/bus", "train/train", "val/train"}, "set: bus bus train train / train train"},
      {{"a/train/cat/x", "a/train/cat/y/z", "a/test/dog"}, "a: cat cat cat cat / dog dog"},
      {{"a/train/cat", "a/test/dog", "b/cat", "c/train/dog"}, "a: cat cat / dog dog; b: cat / cat; c: dog / dog"},
      {{"train/Day/cat", "test/day/cat"}, "day: cat cat / cat cat"},
      {{"cat", "dog/monday"}, "set: cat dog / cat dog"},
      // Splits with a word attached, and names that only look like them.
      {{"seg_train/seg_train/cat", "seg_test/seg_test/dog", "seg_pred/seg_pred"}, "set: cat cat / dog dog"},
      {{"TrainSet/cat", "Eval Data/dog"}, "set: cat cat / dog dog"},
      {{"train/cat", "val/cat", "eval/dog", "train_masks/bus"}, "set: cat cat / dog dog"},
      {{"a/train2017/cat", "a/val2017/dog"}, "a: cat cat / dog dog"},
      {{"a_train/cat", "a_test/dog", "b_train/dog", "b_test/cat"}, "a: cat cat / dog dog; b: dog dog / cat cat"},
      {{"dev/cat", "test_track/cat", "test2/cat"}, "dev: cat / cat; test2: cat / cat; test_track: cat / cat"},
      {{"bus", "test_tube", "train"}, "set: bus test_tube train / bus test_tube train"},
      // Levels that tell nothing apart.
      {{"a/v2/cat", "a/v2/dog", "b/v2/cat"}, "a: cat dog / cat dog; b: cat / cat"},
      {{"a/v2/train/cat", "b/v2/train/dog"}, "a: cat / cat; b: dog / dog"},
      {{"train/cat/images", "train/dog/images", "test/images"}, "set: cat dog / cat dog"},
      {{"a/train/v2/cat", "a/held_out/v2/cat"}, "a: cat cat / cat cat"},
      {{"images/cat", "images/dog"}, "set: cat dog / cat dog"},
  };
  for (const auto& layout : layouts) {
    Fixture set;
    set.add(layout.first, 2);
    CHECK(set.summary() == layout.second);
  }
}

TEST_CASE_FIXTURE(Fixture, "an ambiguous layout is refused, and --layout settles it") {
  add({"cat/video1", "dog/video2"}, 2);
  CHECK_ERROR(load(), "holds cat, dog, and the folders inside these have no name in common; give --layout");
  request.layout = "class";
  CHECK(summary() == "set: cat dog / cat dog");
  request.layout = "domain/class";
  CHECK(summary() == "cat: video1 / video1; dog: video2 / video2");
  request.layout = "class/domain";
  CHECK(summary() == "video1: cat / cat; video2: dog / dog");
  request.layout = "any/class";
  CHECK(summary() == "set: video1 video2 / video1 video2");
  request.layout = "split/class";
  CHECK_ERROR(load(), "cat a split, but it is not named train");
  request.layout = "domain/split/class";
  CHECK_ERROR(load(), "no folder at that level");
  request.layout = "domain/label";
  CHECK_ERROR(load(), "--layout domain/label must name each level");
}

TEST_CASE("splits are not taken for classes or domains") {
  const std::pair<Names, std::string> layouts[] = {
      {{"train", "test", "extra"}, "named like splits; put class folders inside these, or give --layout class"},
      {{"train/train", "test/test"}, "neither class folders nor a table"},
      {{"cat/train", "cat/test", "dog/train", "dog/test"}, "give --layout class/split"},
      {{"a/train/cat", "a/unseen/cat"}, "only one of these is named like a split"},
      {{"train_v2/cat", "test_final/cat"}, "named a little like splits; give --layout split/class"},
  };
  for (const auto& layout : layouts) {
    Fixture set;
    set.add(layout.first, 2);
    CHECK_ERROR(set.load(), layout.second);
  }
}

TEST_CASE("classes that may be something else are mentioned, with the flag") {
  const std::pair<Names, std::string> layouts[] = {
      {{"a/one/cat", "a/two/cat", "b/one/cat"}, "give --layout domain/any/class"},
      {{"cat/raw", "dog/raw"}, "of the one class raw; if those are the classes, give --layout class"},
  };
  for (const auto& layout : layouts) {
    Fixture set;
    set.add(layout.first, 2);
    set.load();
    CHECK_MENTIONS(set.told, layout.second);
  }
}

TEST_CASE("a run's classes settle the layout, and a folder may hold one new class") {
  const std::pair<Names, std::string> layouts[] = {
      {{"fox"}, "set: fox / fox"},
      {{"a/fox", "b/fox"}, "a: fox / fox; b: fox / fox"},
      {{"train/fox", "test/fox"}, "set: fox fox / fox fox"},
      {{"a/cat", "b/fox"}, "a: cat / cat; b: fox / fox"},
      {{"cat/video1", "cat/video2"}, "set: cat cat cat / cat"},
      {{"a/fox/video1", "b/fox/video1"}, "a: fox / fox; b: fox / fox"},
      {{"2"}, "set: 02 / 02"},
  };
  for (const auto& layout : layouts) {
    Fixture set;
    set.request.classes = {"02", "cat"};
    set.add(layout.first, 2);
    CHECK(set.summary() == layout.second);
  }
}

TEST_CASE("a folder above the data set is not taken for it") {
  for (const Names& folders : {Names{"unzipped/day/cat", "unzipped/night/cat"}, Names{"unzipped/day/train/cat"}}) {
    Fixture set;
    set.add(folders, 2);
    CHECK_ERROR(set.load(), "unzipped looks like a whole data set");
  }
}

TEST_CASE_FIXTURE(Fixture, "whatever is left out is mentioned") {
  add({"a/train/cat", "a/test/cat", "a/unsorted", "a/train"});
  write_file(root / "a/train/cat/notes.doc", "");
  fs::create_directory(root / "a/train/dog");
  fs::create_directory_symlink("../..", root / "a/train/cat/loop");
  fs::create_directory_symlink(scratch.path(), root / "a/train/cat/above");
  CHECK(summary() == "a: cat / cat");
  for (const char* part : {"a/unsorted, which is not named", "a/train, outside any class", "notes.doc", "a/train/dog",
                           "cat/loop links back", "cat/above links back"}) {
    CHECK_MENTIONS(told, part);
  }
  fs::create_directory_symlink("unmounted", root / "b");
  CHECK_ERROR(load(), "cannot follow the link " + (root / "b").string());
}

TEST_CASE_FIXTURE(Fixture, "folders that cannot be a data set are refused") {
  CHECK_ERROR(load(), "cannot read --data " + root.string());
  add({"."});
  CHECK_ERROR(load(), "found no labelled images");
  add({"caf\xE9"}, 2);
  CHECK_ERROR(load(), "is not in UTF-8");
  std::string deep;
  for (int i = 0; i <= limits::kFolderDepth; ++i) deep += "d/";
  add({deep});
  CHECK_ERROR(load(), "over the limit of 32 folders deep");
}

struct TextFixture : Fixture {
  TextFixture() { add({"p", "my p"}, 3); }

  std::string summary_of(const std::string& name, const std::string& text) {
    write_file(request.source = root / name, text);
    return summary();
  }
};

TEST_CASE_FIXTURE(TextFixture, "a manifest gives the same result however it is saved") {
  for (const char* text : {
           "path,label,domain,split\np/0.ppm,cat,a,train\np/1.ppm,dog,a,train\np/2.ppm,cat,a,test\n",
           "\uFEFFPath;Label;Domain;Split\r\np\\0.ppm;cat;a;Train\r\n;;;\r\np\\1.ppm;dog;a;TRAIN\r\np\\2.ppm;cat;a;val",
           "split\tdomain\tlabel\tpath\rtrain\ta\tcat\tp/0.ppm\rtrain\ta\tdog\tp/1.ppm\rtest\ta\tcat\t./p/2.ppm\r",
           "sep=,\n\"Parts, 2\"\" wide\",,\n\n path , label ,domain,split,\n p/0.ppm , \" cat\" ,a\u00A0,train,,\n"
           "# later\np/1.ppm,dog,a,train\n path , label ,domain,split,\np/2.ppm,cat,a,test\n\n",
           ",File name,class,notes,domain,set\n0,p/0.ppm,cat,\"two\r\n\r\nlines, \"\"x\"\"\",a,train\n"
           "1,p/1.ppm,dog,5\" wide,a,train\n2,p/2.ppm,cat,,a,test\n",
           "image,path,label,domain,split,notes\nx,p/0.ppm,cat,a,train\ny,p/1.ppm,dog,a,train\nz,p/2.ppm,cat,a,test",
           "image_id,breed,domain,split\np/0,cat,a,train\np/1,dog,a,training_set\nP/2,cat,a,eval",
           "id;kind;domain;split\np/0;cat;a;train\np/1;dog;a;train\np/2;cat;a;test",
           "filename, cat, dog, domain, split\np/0.ppm, 1, 0,a,train\np/1.ppm,,TRUE,a,train\np/2.ppm,1.0,0,a,test",
           "id,image,choice,domain,split\n7,/data/1/p/0.ppm,cat,a,train\n8,/data/?d=my%20p/1.ppm,dog,a,train\n"
           "9,C:\\Users\\p\\2.ppm,cat,a,test",
           "\uFEFF{\"file_name\": \"p/0.ppm\", \"label\": \"cat\", \"domain\": \"a\", \"split\": \"train\"}\r\n\r\n"
           "{\"split\": \"train\", \"domain\": \"a\", \"label\": [\"dog\"], \"file_name\": \"p\\\\1.ppm\"}\r\n"
           "{\"file_name\": \"p/2.ppm\", \"label\": \"cat\", \"domain\": \"a\", \"split\": \"test\", \"box\": {}}",
       }) {
    CAPTURE(text);
    CHECK(summary_of("table.csv", text) == "a: cat dog / cat");
  }
}

TEST_CASE_FIXTURE(TextFixture, "a faulty manifest is refused with line and cause") {
  const std::string start = "path,label,split\np/0.ppm,cat,train\np/1.ppm,cat,test\n";
  const std::pair<std::string, std::string> faults[] = {
      {start + "p/2.ppm,cat, tabby,train", "table.csv:4: the row has 4 fields"},
      {start + "p/2.ppm,,train", "table.csv:4: the row has no label"},
      {start + "p/2.ppm,cat", "table.csv:4: the row has no split"},
      {start + "p/2.ppm,cat,trian", "table.csv:4: the split 'trian'"},
      {start + "p/2.ppm,\"cat,train\n\n", "table.csv:4: a quote is opened"},
      {start + "p/2.ppm,\"cat\"s,train", "table.csv:4: text follows a closing quote"},
      {start + "p/9.ppm,cat,train", "table.csv:4: cannot read"},
      {start + "p/2.ppm,caf\xE9,train", "table.csv:4: the text is not in UTF-8"},
      {start + std::string(limits::kLineBytes + 1, 'x'), "table.csv:4: the line is over the limit"},
      {"\xFF\xFEp\0a\0"s, "table.csv:1: the text is not in UTF-8"},
      {start + "p/2.ppm,\"cat,train\np/2.ppm,dog\",train", "table.csv:4: the label runs over several lines"},
      {"path,label\np/0.ppm,0\np/1.ppm,NaN", "table.csv:3: an integer label is its class's index, and 'NaN'"},
      {"path,label\n", "table.csv has no usable row"},
      {"path,kind\np/0.ppm,cat", "line 1 has path, kind"},
      {"path,label,Label\n", "table.csv:1: two columns are called label"},
      {"path,label\np/0.ppm,-1\np/1.ppm,0", "table.csv:2: an integer label"},
      {start + "p/2.ppm,#REF!,train", "table.csv:4: #REF! is a spreadsheet's error value"},
      {start + "p/2.ppm,#Н/Д,train", "table.csv:4: #Н/Д is a spreadsheet's error value"},
      {start + R"(p/2.ppm,"{""choices"": []}",train)", "table.csv:4: the label is a list"},
      {"file,cat,dog\np/0.ppm,1,0\np/1.ppm,1,1", "table.csv:3: the row marks cat and dog"},
      {"file,cat,dog\np/0.ppm,1,0\np/1.ppm,0,0", "table.csv:3: the row marks no class"},
      {R"({"file": "p/0.ppm", "label": ["cat", "dog"]})", "table.csv:1: the label is a list"},
      {"{\"file\": \"p/0.ppm\", \"label\": 0}\n{\"file\"", "table.csv:2: the line is not a JSON object"},
      {"path,label\n/day/p/0.ppm,cat\n/night/p/0.ppm,dog", "is also that of another row"},
      {"[\r\n  {\"file\": \"p/0.ppm\", \"label\": 0}\r\n]", "table.csv: it is one JSON list"},
      {"\x1F\x8B\10", "table.csv is an archive"},
      {"path,label\nq/0.ppm,cat\nq/1.ppm,cat", "--image-root"},
      {"PK\3\4", "save it as CSV"},
  };
  for (const auto& fault : faults) CHECK_ERROR(summary_of("table.csv", fault.first), fault.second);
}

TEST_CASE_FIXTURE(TextFixture, "a folder stands for its manifest.csv, and unused columns are mentioned") {
  write_file(root / "manifest.csv", "path,label,camera\np/0.ppm,cat,a\np/1.ppm,cat,b\n");
  CHECK(summary() == "set: cat / cat");
  CHECK_MENTIONS(told, "no column is called domain; not used: camera");
}

TEST_CASE_FIXTURE(TextFixture, "integer labels are indices; other labels stay text") {
  summary_of("t.csv", "path,label,split\np/0.ppm,3.0,train\np/1.ppm,01,test\n");
  CHECK(load().classes == Names{"0", "01", "2", "3"});
  CHECK(load().labels == std::vector{3, 1});
  summary_of("t.csv", "path,label,split\np/0.ppm,007,train\np/1.ppm,1e3,train\np/2.ppm,NA,test\n");
  CHECK(load().classes == Names{"1e3", "007", "NA"});
  CHECK_MENTIONS(told, "t.csv:3: the label '1e3' is not an integer");
}

TEST_CASE_FIXTURE(TextFixture, "numbers that leave most indices unused are names") {
  const std::string table = "path,label,split\np/0.ppm,2000000000,train\np/1.ppm,7.0,train\np/2.ppm,007,test\n";
  CHECK(summary_of("t.csv", table) == "set: 2000000000 007 / 007");
  request.keeps_numbers = true;
  CHECK_ERROR(load(), "t.csv:2: an integer label");
}

TEST_CASE_FIXTURE(TextFixture, "a number is the run's class of that value, or else of that index") {
  const std::string table = "path,label,split\np/0.ppm,1,train\np/1.ppm,2,train\np/2.ppm,3,test\n";
  request.classes = {"01", "02"};
  CHECK(summary_of("t.csv", table) == "set: 01 02 / 3");
  request.classes = {"ant", "bee", "cat", "dog"};
  CHECK(summary() == "set: bee cat / dog");
  CHECK(summary_of("t.csv", "path,label,split\np/0.ppm,1,train\np/1.ppm,310,test\n") == "set: bee / 310");
  CHECK(load().classes.size() == 5);
}

TEST_CASE("tables label the images of their folders") {
  struct Case {
    Names folders;
    std::map<std::string, std::string> tables;
    std::string summary;
  };
  const std::string two = "file_name,label\n0.ppm,cat\n1.ppm,dog\n", cats = "id,label\n0,cat\n1,cat\n";
  const Case cases[] = {
      {{"a/train", "a/test"},
       {{"a/train/labels.csv", two}, {"a/test/any.tsv", "id\tlabel\n1\tcat"}},
       "a: cat dog / cat"},
      {{"train/a", "val/a"}, {{"train/a/metadata.csv", two}, {"val/a/metadata.csv", two}}, "a: cat dog / cat dog"},
      {{"images"}, {{"labels.csv", cats}}, "set: cat / cat"},
      {{"train", "test"},
       {{"train.csv", cats}, {"test.csv", "id\n0\n"}, {"sample_submission.csv", two}},
       "set: cat / cat"},
      {{"train_images", "test_images"}, {{"train.csv", two}, {"test.csv", cats}}, "set: cat dog / cat cat"},
      {{"train", "test"}, {{"metadata.csv", "file_name,label\ntrain/0.ppm,cat\ntest/0.ppm,dog"}}, "set: cat / dog"},
      {{"train/one", "train/two", "test/cat"},
       {{"train/metadata.csv", "file,label\none/0.ppm,cat\ntwo/0.ppm,dog"}},
       "set: cat dog / cat cat"},
      {{"Train/cat", "Test"}, {{"Test.csv", "ClassId,Path\ndog,Test/0.ppm"}, {"Train.csv", two}}, "set: cat cat / dog"},
      // These are no labels.
      {{"cat", "dog"}, {{"cat/labels.csv", cats}, {"notes.csv", two}}, "set: cat dog / cat dog"},
      {{"train/cat", "test/dog"},
       {{"train/metadata.csv", "file_name,text\ncat/0.ppm,a cat"}},
       "set: cat cat / dog dog"},
      {{"cat", "dog"},
       {{"metadata.csv", "file_name,camera\ncat/0.ppm,a\ncat/1.ppm,b\ndog/0.ppm,a\ndog/1.ppm,b"}},
       "set: cat dog / cat dog"},
      {{"cat", "dog"},
       {{"metadata.csv", "file_name,dark,blurred\ncat/0.ppm,1,0\ncat/1.ppm,0,1\ndog/0.ppm,1,0\ndog/1.ppm,0,0"}},
       "set: cat dog / cat dog"},
      {{"train/cat", "train/dog", "test"}, {{"test.csv", "id,label\n0,0\n1,1"}}, "set: cat dog / cat dog"},
  };
  for (const Case& each : cases) {
    Fixture set;
    set.add(each.folders, 2);
    for (const auto& [name, text] : each.tables) write_file(set.root / name, text);
    CHECK(set.summary() == each.summary);
  }
}

TEST_CASE_FIXTURE(Fixture, "a table that cannot be used where labels are needed is named") {
  add({"train", "test"}, 2);
  write_file(root / "train/metadata.csv", "file_name,label\n0.ppm,cat\n");
  write_file(root / "test/metadata.csv", "file_name,label\n0.ppm,caf\xE9\n");
  CHECK_ERROR(load(), "test/metadata.csv:2: the text is not in UTF-8");
  write_file(root / "test/metadata.csv", "file_name,label\n0,cat\n");
  write_file(root / "test/0.pgm", "");
  CHECK_ERROR(load(), "'0' could be any of 0.pgm, 0.ppm");
  CHECK_MENTIONS(told, "ignored 1 image in " + (root / "train").string() + " that no row");
}

TEST_CASE_FIXTURE(TextFixture, "a list with no split counts if it is named after its images' folder") {
  write_file(root / "all.txt", "p/0.ppm cat\np/1.ppm cat\n");
  CHECK(load().classes == Names{"my p", "p"});
  write_file(root / "p_list.txt", "p/0.ppm dog\np/1.ppm dog\n");
  CHECK(load().classes == Names{"my p", "p"});
  CHECK_MENTIONS(told, "p_list.txt is not used");
  write_file(root / "my p.txt", "my p/0.ppm cat\nmy p/1.ppm cat\n");
  CHECK(summary() == "my p: cat / cat; p: dog / dog");
  fs::remove(root / "my p.txt");
  write_file(root / "b_train.txt", "my p/0.ppm cat\n");
  write_file(root / "b-eval.txt", "my p/1.ppm dog\n");
  CHECK(summary() == "b: cat / dog; p: dog / dog");
  CHECK_MENTIONS(told, "ignored: all.txt");
}

TEST_CASE_FIXTURE(Fixture, "notes on a few images are no list") {
  add({"day/cat", "day/dog"}, 5);
  write_file(root / "notes.txt", "day/cat/0.ppm blurred\nday/dog/1.ppm dark\n");
  CHECK(load().classes == Names{"cat", "dog"});
}

TEST_CASE_FIXTURE(Fixture, "a loosely named folder is no split beside a plain pair") {
  add({"train/cat", "train/dog", "val/cat", "test1/unknown"}, 2);
  CHECK(summary() == "set: cat cat dog dog / cat cat");
}

TEST_CASE_FIXTURE(Fixture, "a folder that --domains names is not passed through") {
  add({"images/cat", "images/dog"}, 2);
  request.domains = {"images"};
  CHECK(summary() == "images: cat dog / cat dog");
}

TEST_CASE_FIXTURE(Fixture, "a number that the run has as a class stays that class beside folders that it knows") {
  add({"cat", "dog", "fox"}, 1);
  request.classes = {"cat", "dog", "8"};
  write_file(request.source = root / "a_train.txt", "cat/0.ppm 0\ndog/0.ppm 1\n");
  write_file(root / "a_test.txt", "fox/0.ppm 8\n");
  CHECK(summary() == "a: cat dog / 8");
}

TEST_CASE_FIXTURE(TextFixture, "lists") {
  write_file(root / "my_site_test.txt", "p/2.ppm 1\n");
  CHECK(summary_of("my_site_train.txt", "# all\n\"my p/0.ppm\"\t0\np/0.ppm   1 \n") == "my_site: my p p / p");
  CHECK(summary_of("my_site_train.txt", "p/0.ppm 0\np/1.ppm 1\n") == "my_site: 0 1 / 1");
  CHECK(summary_of("my_site_train.txt", "my p/0.ppm 1\np/0.ppm 0\n") == "my_site: 1 0 / 1");
  CHECK_MENTIONS(told, "my_site_train.txt:2: 'p' has the label 0 here, but 1 in");
  CHECK_ERROR(summary_of("my_site_train.txt", "p/0.ppm 0\n\np/1.ppm\n"), "train.txt:3: 'p/1.ppm' is not a path, a");
  CHECK_ERROR(summary_of("my_site_train.txt", "p/0.ppm 0\nmy p/1.ppm\n"), "train.txt:2: the line ends in 'p/1.ppm'");
  CHECK(summary_of("train.txt", "p/0.ppm cat\np/1.ppm cat\n") == "set: cat / cat");
}

TEST_CASE_FIXTURE(Fixture, "arrays are read in any order of axes and bytes") {
  // Two images of 2x1 pixels.
  const std::string expected = "abcdefghijkl";
  write_file(root / "day_labels.npy", npy_file(">i2", "2, 1", "\0\2\0\2"s));
  const auto pixels_of = [&](const std::string& array) {
    write_file(root / "day.npy", array);
    const Dataset dataset = load();
    CHECK(dataset.size == ImageSize{2, 1});
    CHECK(dataset.classes[dataset.labels[1]] == "2");
    return std::string(reinterpret_cast<const char*>(dataset.image(0)), expected.size());
  };
  CHECK(pixels_of(npy_file("|u1", "2, 1, 2, 3", expected)) == expected);
  CHECK(pixels_of(npy_file("|u1", "2L, 3L, 1L, 2L", "adbecfgjhkil")) == expected);
  CHECK(pixels_of(npy_file("|u1", "2, 1, 2, 3", "agdjbhekcifl", "True")) == expected);
  CHECK(pixels_of(npy_file("|u1", "2, 1, 2", "abcd")) == "aaabbbcccddd");

  CHECK_ERROR(pixels_of(npy_file("<f4", "2, 1, 1", "12345678")), "day.npy holds the type '<f4'");
  CHECK_ERROR(pixels_of(npy_file("|u1", "2, 6", expected)), "day.npy holds 2x6 of uint8");
  CHECK_ERROR(pixels_of(npy_file("|u1", "2, 2, 2, 3", expected)), "day.npy is cut short");
  CHECK_ERROR(pixels_of(npy_file("|u1", "4294967296, 4294967296, 1", "")), "day.npy is cut short");
  CHECK_ERROR(pixels_of("\x93NUMPY\2\0\xFF\xFF\xFF\xFF"s), "header is over the limit");
  write_file(root / "day_labels.npy", npy_file("|i1", "2,", "\1\xFF"));
  CHECK_ERROR(pixels_of(npy_file("|u1", "2, 1, 2", "abcd")), "day_labels.npy#1: an integer label");
  write_file(root / "day_labels.npy", npy_file("|i1", "2,", "\1\1"));
  write_file(root / "night.npy", npy_file("|u1", "2, 1, 2", "abcd"));
  CHECK_ERROR(load(), "night.npy has no labels.npy or night_labels.npy");
}

TEST_CASE_FIXTURE(Fixture, "CIFAR-100 becomes five domains of twenty classes, or one of a hundred") {
  std::string records, names;
  for (int fine = 99; fine >= 0; --fine) {
    records += {static_cast<char>(fine % 20), static_cast<char>(fine)};
    for (const int plane : {fine, 0, 200}) records.append(1024, static_cast<char>(plane));
  }
  for (int coarse = 20; coarse > 0; --coarse) names += fmt::format("name{}\n", coarse);
  write_file(root / "coarse_label_names.txt", names + "\n");
  write_file(root / "train.bin", records);
  std::replace(records.begin(), records.end(), static_cast<char>(200), static_cast<char>(201));
  write_file(root / "test.bin", records);
  request.domains = {"domain4", "domain1"};
  request.image_size = {8, 4};

  const Dataset dataset = load();
  CHECK(dataset.classes[0] == "name20");
  REQUIRE(dataset.rows() == 80);
  for (const auto& [index, first_fine] : {std::pair{0, 60}, {1, 0}}) {
    CHECK(dataset.domains[index].test.size() == 20);
    for (const int32_t row : dataset.domains[index].train) {
      CHECK(mark_of(dataset, row) == first_fine + dataset.labels[row]);
      CHECK(dataset.image(row)[8 * 4 * 3 - 1] == std::byte{200});
    }
  }

  names.clear();
  for (int fine = 100; fine > 0; --fine) names += fmt::format("fine{}\n", fine);
  write_file(root / "fine_label_names.txt", names);
  request.benchmark = "split-cifar100";
  request.domains.clear();
  const Dataset split = load();
  CHECK(split.classes[99] == "fine1");
  REQUIRE(split.domains.size() == 1);
  CHECK(split.domains[0].test.size() == 100);
  for (const int32_t row : split.domains[0].train) CHECK(mark_of(split, row) == split.labels[row]);

  write_file(root / "test.bin", records.substr(1));
  CHECK_ERROR(load(), "test.bin is cut short");
}

TEST_CASE_FIXTURE(Fixture, "CIFAR-100's pickles are answered with the right download") {
  for (const char* name : {"train", "test", "meta"}) write_file(root / name, "\x80\2");
  CHECK_ERROR(load(), "cifar-100-binary.tar.gz");
}

}  // namespace
}  // namespace holdfast::testing
