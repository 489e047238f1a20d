// Classifies raw BGR frames from standard input, and says how long each took.
//
//   ffmpeg -i clip.mp4 -s 640x480 -f rawvideo -pix_fmt bgr24 - | classify runs/a 640 480
#include <holdfast/holdfast.h>

#include <chrono>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

void check(holdfast_status status) {
  if (status != HOLDFAST_OK) throw std::runtime_error(holdfast_last_error());
}

// Threads may share one.
class Classifier {
 public:
  explicit Classifier(const char* model) {
    holdfast_predictor* opened = nullptr;
    check(holdfast_predictor_open(model, nullptr, &opened));
    predictor_.reset(opened, holdfast_predictor_destroy);
  }

  holdfast_guess classify(const holdfast_picture& image) const {
    holdfast_guess guess{};
    check(holdfast_predict(predictor_.get(), &image, 1, &guess, nullptr));
    return guess;
  }
  const char* name_of(int label) const { return holdfast_predictor_info(predictor_.get())->classes[label]; }

 private:
  std::shared_ptr<holdfast_predictor> predictor_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("usage: classify MODEL WIDTH HEIGHT < FRAMES");
  const Classifier classifier(argv[1]);
  holdfast_picture frame{};
  frame.format = HOLDFAST_BGR;
  frame.width = std::stoi(argv[2]);
  frame.height = std::stoi(argv[3]);
  std::vector<unsigned char> pixels(size_t{3} * frame.width * frame.height);
  frame.data = pixels.data();

  while (std::fread(pixels.data(), pixels.size(), 1, stdin) == 1) {
    const auto start = std::chrono::steady_clock::now();
    const holdfast_guess guess = classifier.classify(frame);
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    std::printf("%s\t%.3f\t%.2f ms\n", classifier.name_of(guess.label), guess.probability, took.count());
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "classify: %s\n", error.what());
  return 1;
}
