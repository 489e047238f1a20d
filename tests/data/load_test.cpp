// Splits, sizes, checks, the cache and the generated set.
#include <doctest/doctest.h>
#include <sys/stat.h>

#include <set>
#include <thread>

#include "data/loader/cache.h"
#include "data/loader/summary.h"
#include "kernels/backend/host/files.h"
#include "tests/data/files.h"

namespace holdfast::testing {
namespace {

namespace fs = std::filesystem;

std::set<int> marks_of(const Dataset& dataset, const std::vector<int32_t>& rows) {
  std::set<int> marks;
  for (const int32_t row : rows) marks.insert(mark_of(dataset, row));
  return marks;
}

std::set<int> test_marks(const Dataset& dataset) { return marks_of(dataset, dataset.domains.back().test); }

std::string_view pixels_of(const Dataset& dataset) {
  return {reinterpret_cast<const char*>(dataset.image(0)), static_cast<size_t>(dataset.rows() * dataset.size.bytes())};
}

TEST_CASE_FIXTURE(Fixture, "held-back images depend on their content alone, or follow file order") {
  add({"b/cat", "b/dog"}, 20);
  const std::set<int> held = test_marks(load());
  CHECK(held.size() == 8);
  CHECK(std::distance(held.begin(), held.lower_bound(20)) == 4);
  add({"a/ant", "a/cat"}, 2);
  CHECK(test_marks(load()) == held);
  request.image_size = {3, 5};
  CHECK(test_marks(load()) == held);
  request.hold_back = HoldBack::order;
  request.test_fraction = 0.1;
  CHECK(test_marks(load()) == std::set{18, 19, 38, 39});
}

TEST_CASE_FIXTURE(Fixture, "copies of an image are on one side, in any format, class or domain") {
  add({"a/cat", "a/dog"}, 10);
  for (int mark = 0; mark < 20; ++mark) {
    write_file(root / fmt::format("a/cat/copy{}.ppm", mark), marked_image(mark, {4, 4}));
    write_file(root / fmt::format("b/dog/{}.ppm", mark), marked_image(mark));
  }
  request.image_size = {2, 2};
  for (const HoldBack choice : {HoldBack::random, HoldBack::order}) {
    request.hold_back = choice;
    const Dataset dataset = load();
    const std::set<int> tested = marks_of(dataset, dataset.domains[0].test);
    CHECK(tested.size() >= 4);
    CHECK(test_marks(dataset) == tested);
    for (const Domain& domain : dataset.domains) {
      for (const int mark : marks_of(dataset, domain.train)) CHECK(!tested.contains(mark));
    }
  }
}

TEST_CASE_FIXTURE(Fixture, "a file that is listed twice is on one side") {
  add({"p"}, 2);
  write_file(root / "manifest.csv", "path,label\np/0.ppm,a\np/1.ppm,a\np/0.ppm,a\np/1.ppm,a\n");
  const Dataset dataset = load();
  CHECK((dataset.domains[0].test.size() == 2 && test_marks(dataset).size() == 1));
}

TEST_CASE_FIXTURE(Fixture, "where the files put an image on both sides, the first domain and training decide") {
  add({"a/train/cat", "a/test/cat", "b/train/cat", "b/test/cat"}, 2);
  fs::copy(root / "a/train/cat/0.ppm", root / "a/test/cat/copy.ppm");
  fs::copy(root / "a/test/cat/0.ppm", root / "b/train/cat/copy.ppm");
  CHECK(summary() == "a: cat cat / cat cat; b: cat cat / cat cat");
  CHECK_MENTIONS(told, "a: not scoring 1");
  CHECK_MENTIONS(told, "b: not training on 1");

  fs::remove_all(root / "b/test");
  fs::copy(root / "b/train", root / "b/test", fs::copy_options::recursive);
  fs::remove(root / "b/train/cat/copy.ppm");
  fs::remove(root / "b/test/cat/copy.ppm");
  CHECK(summary() == "a: cat cat / cat cat; b: cat / cat");
  fs::copy(root / "b/train/cat/0.ppm", root / "b/train/cat/1.ppm", fs::copy_options::overwrite_existing);
  fs::remove(root / "b/test/cat/1.ppm");
  CHECK(summary() == "a: cat cat / cat cat; b: cat cat /");
  CHECK_MENTIONS(told, "b cannot be scored");
}

TEST_CASE_FIXTURE(Fixture, "validation scores on training images and reads no test file") {
  add({"a/train/cat"}, 10);
  write_file(root / "a/test/cat/0.png", "damaged");
  request.validation = 0.3;
  CHECK(summary() == "a: cat cat cat cat cat cat cat / cat cat cat");
  request.validation = 1;
  CHECK_ERROR(load(), "--validation");
}

TEST_CASE_FIXTURE(Fixture, "validation opens no test list or array") {
  request.validation = 0.25;
  add({"p"}, 4);
  write_file(root / "A_train.txt", "p/0.ppm 0\np/1.ppm 0\np/2.ppm 0\np/3.ppm 0\n");
  write_file(root / "A_test.txt", "\xFF");
  CHECK(summary() == "A: 0 0 0 / 0");
  write_file(root / "train/B.npy", npy_file("|u1", "4, 1, 1", "abcd"));
  write_file(root / "train/labels.npy", npy_file("|u1", "4,", "\1\1\1\1"));
  write_file(root / "test/B.npy", "damaged");
  CHECK(summary() == "B: 1 1 1 / 1");
}

TEST_CASE_FIXTURE(Fixture, "validation leaves out the images that a plain run holds back") {
  add({"train/cat"}, 20);
  const std::set<int> tested = test_marks(load());
  request.validation = 0.25;
  const Dataset dataset = load();
  CHECK(dataset.domains[0].test.size() == 4);
  CHECK(dataset.domains[0].train.size() == 12);
  for (const int mark : marks_of(dataset, rows_of(dataset.domains[0]))) CHECK(!tested.contains(mark));
}

TEST_CASE_FIXTURE(Fixture, "--domains chooses and orders, and keeps the table of classes") {
  add({"a/cat", "b/cat", "b/ant", "c/dog"}, 2);
  request.domains = {"C", "a"};
  CHECK(summary() == "c: dog / dog; a: cat / cat");
  CHECK(load().classes == Names{"ant", "cat", "dog"});
  request.domains = {"d"};
  CHECK_ERROR(load(), "has a, b, c");
  request.domains = {"a", "a"};
  CHECK_ERROR(load(), "twice");
}

TEST_CASE_FIXTURE(Fixture, "an earlier run's classes keep their indices, and a new one takes the next") {
  add({"Cat", "dog"}, 2);
  request.classes = {"dog", "ant", "cat"};
  CHECK(load().labels == std::vector{2, 2, 0, 0});
  add({"emu"});
  CHECK(load().classes == Names{"dog", "ant", "cat", "emu"});
  write_file(root / "manifest.csv", "path,label\ndog/0.ppm,1\ndog/1.ppm,1\n");
  CHECK(summary() == "set: ant / ant");
}

TEST_CASE("the size is the images' common one, shrunk to fit") {
  const auto size_for = [](ImageSize first, ImageSize second) {
    Fixture set;
    set.add({"a/cat"}, 3, first);
    set.add({"b/cat"}, 3, second);
    return set.load().size;
  };
  CHECK(size_for({20, 10}, {20, 10}) == ImageSize{20, 10});
  CHECK(size_for({16, 16}, {28, 28}) == ImageSize{28, 28});
  CHECK(size_for({160, 120}, {80, 60}) == ImageSize{64, 48});
  CHECK(size_for({160, 120}, {60, 80}) == ImageSize{64, 64});
}

TEST_CASE_FIXTURE(Fixture, "every problem is reported at once") {
  add({"a/train/cat", "a/train/dog"}, 5);
  add({"a/test/cat", "b/train/cat", "b/test/dog", "c/test/cat"});
  fs::copy(root / "a/train/cat/1.ppm", root / "b/test/dog/copy.ppm");
  write_file(root / "a/train/cat/phone.HEIC", std::string("\0\0\0\x18", 4) + "ftypheic");
  REQUIRE(mkfifo((root / "a/test/cat/pipe.png").c_str(), 0600) == 0);

  const std::string error = error_of([&] { load(); });
  for (const char* part : {"3 errors", "phone.HEIC: ", "pipe.png", "c has no training"}) {
    CHECK_MENTIONS(told + error, part);
  }
  const std::string pair = fmt::format("{0}/a/train/cat/1.ppm and {0}/b/test/dog/copy.ppm", root.string());
  for (const std::string& part :
       Names{"a has no test images of dog", "b has no training images of dog",
             "b has fewer than 5 training images of cat", "train and test: " + pair, "two classes: " + pair}) {
    CHECK_MENTIONS(told, part);
  }
  CHECK(told.find("a has fewer") == std::string::npos);
}

TEST_CASE_FIXTURE(Fixture, "the table counts by class and domain, in aligned columns") {
  add({"day/train/cat", "day/train/猫", "a long night/train/cat"}, 10);
  add({"day/test/cat", "a long night/test/cat"});
  CHECK(count_table(load()) == Names{
                                   "train / test  a long night     day",  //
                                   "cat                 10 / 1  10 / 1",  //
                                   "猫                   0 / 0  10 / 0",  //
                                   "all                 10 / 1  20 / 1",  //
                               });
}

TEST_CASE_FIXTURE(Fixture, "progress counts up to the total, and can stop the load") {
  add({"cat"}, 50);
  std::vector<int64_t> counts;
  load_dataset(request, {.progress = [&](int64_t done, int64_t /*total*/) { counts.push_back(done); }});
  CHECK(std::is_sorted(counts.begin(), counts.end()));
  CHECK(counts.back() == 50);
  CHECK_ERROR(load_dataset(request, {.progress = [](int64_t, int64_t) { fail(ErrorKind::usage, "stop"); }}), "stop");
}

TEST_CASE("the demo is the same on any number of threads, and drawn anew at any size") {
  const Dataset one = load_dataset({.source = "demo"}), two = load_dataset({.source = "demo", .threads = 2});
  CHECK(pixels_of(one) == pixels_of(two));
  CHECK(one.size == ImageSize{16, 16});

  const Dataset large =
      load_dataset({.source = "demo", .domains = {one.domains[1].name}, .image_size = ImageSize{32, 32}});
  const int32_t small_row = one.domains[1].test[0], large_row = large.domains[0].test[0];
  double difference = 0;
  for (int i = 0; i < 16 * 16; ++i) {
    int sum = 0;
    for (const int offset : {0, 1, 32, 33}) {
      sum += std::to_integer<int>(large.image(large_row)[3 * (i / 16 * 64 + i % 16 * 2 + offset)]);
    }
    difference += std::abs(sum / 4.0 - std::to_integer<int>(one.image(small_row)[3 * i])) / (16 * 16);
  }
  CHECK(difference < 8);  // the grain's amplitude
}

struct CacheFixture : Fixture {
  CacheFixture() {
    setenv("HOLDFAST_CACHE", cache.parent_path().c_str(), 1);
    request.cache = true;
    add({"cat", "dog"}, 5);
    resolve_defaults();
  }
  ~CacheFixture() { setenv("HOLDFAST_CACHE", before.c_str(), 1); }

  // Files written a moment ago are not trusted.
  static void resolve_defaults() { std::this_thread::sleep_for(std::chrono::milliseconds(30)); }

  bool decodes() {
    bool progressed = false;
    load_dataset(request, {.progress = [&](int64_t, int64_t) { progressed = true; }});
    return progressed;
  }
  std::vector<fs::path> cache_files() const { return {fs::directory_iterator(cache), {}}; }

  std::string before = cache_folder();
  fs::path cache = scratch / "cache/pictures";
};

TEST_CASE_FIXTURE(CacheFixture, "a second load decodes nothing and gives the same pixels") {
  const Dataset first = load();
  CHECK(!decodes());
  const Dataset second = load();
  CHECK(pixels_of(second) == pixels_of(first));
  CHECK(mark_of(second, 7) == 7);
  request.test_fraction = 0.5;
  request.hold_back = HoldBack::order;
  CHECK(!decodes());
  request.image_size = {4, 4};
  CHECK(decodes());
}

TEST_CASE_FIXTURE(CacheFixture, "changed, added and removed files are noticed, and only those are decoded") {
  const Dataset first = load();
  // Alters the last row in the cache alone: if it comes back, it was not decoded again.
  std::string cached = read_file(cache_files()[0]);
  cached[DecodedRows::bytes(10, first.size) - first.size.bytes()] = 77;
  replace_file(cache_files()[0], {cached});

  const auto date = fs::last_write_time(root / "cat/1.ppm");
  write_file(root / "cat/1.ppm", marked_image(100));
  fs::last_write_time(root / "cat/1.ppm", date);
  write_file(root / "cat/5.ppm", marked_image(101));
  fs::remove(root / "cat/0.ppm");
  const Dataset second = load();
  std::vector<int> found(second.rows());
  for (int row = 0; row < second.rows(); ++row) found[row] = mark_of(second, row);
  CHECK(found == std::vector{100, 2, 3, 4, 101, 5, 6, 7, 8, 77});
  CHECK(mark_of(first, 1) == 1);
  CHECK(cache_files().size() == 1);
}

TEST_CASE_FIXTURE(CacheFixture, "a damaged image is reported from the cache too") {
  write_file(root / "cat/cut.ppm", "P6 2 2 255\n");
  resolve_defaults();
  CHECK_ERROR(load(), "cut.ppm");
  CHECK_ERROR(load(), "cut.ppm");
  request.skip_damaged = true;
  CHECK(!decodes());
}

TEST_CASE_FIXTURE(CacheFixture, "what a killed run leaves is not used, and is cleared away") {
  load();
  const fs::path file = cache_files()[0];
  const fs::path partial = cache / "other.pixels.abcdef.partial";
  fs::copy(file, partial);
  fs::last_write_time(partial, fs::last_write_time(partial) - std::chrono::days(8));
  fs::resize_file(file, fs::file_size(file) - 1);
  CHECK(decodes());
  CHECK(cache_files() == std::vector{file});
}

TEST_CASE_FIXTURE(CacheFixture, "two loads may fill the cache at once") {
  request.threads = 1;
  Dataset inner;
  LoadObserver outer_observer{
      .notice = [&](const std::string& notice) { CHECK(notice.find("cached") == notice.npos); }};
  outer_observer.progress = [&](int64_t done, int64_t /*total*/) {
    if (done == 5) inner = load();
  };
  const Dataset outer = load_dataset(request, outer_observer);
  CHECK(pixels_of(outer) == pixels_of(inner));
  CHECK(cache_files().size() == 1);
  CHECK(!decodes());
}

TEST_CASE_FIXTURE(CacheFixture, "the cache drops the sets unused for longest") {
  for (int age = 0; age < kCacheSets + 2; ++age) {
    const fs::path file = cache / fmt::format("{}.pixels", age);
    write_file(file, "");
    if (age < 2) fs::resize_file(file, kCacheBytes / 3 * 2);  // sparse
    fs::last_write_time(file, fs::file_time_type::clock::now() - std::chrono::hours(age));
  }
  load();
  CHECK(cache_files().size() == kCacheSets + 1);
  CHECK(!fs::exists(cache / "1.pixels"));
  CHECK(!fs::exists(cache / fmt::format("{}.pixels", kCacheSets + 1)));
}

TEST_CASE_FIXTURE(CacheFixture, "without a usable cache folder the set still loads") {
  write_file(scratch / "cache", "a file");
  CHECK(mark_of(load(), 9) == 9);
  CHECK_MENTIONS(told, "not cached: cannot write in");

  setenv("HOLDFAST_CACHE", (root / ".cache").c_str(), 1);
  CHECK(mark_of(load(), 9) == 9);
  CHECK_MENTIONS(told, "lies inside the data set");
  CHECK(!fs::exists(root / ".cache"));
}

}  // namespace
}  // namespace holdfast::testing
