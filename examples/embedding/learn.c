// Learns one camera's images, saves, and comes back later for a second camera that brings a new class.
//
//   learn FOLDER
#include <holdfast/holdfast.h>
#include <stdio.h>
#include <stdlib.h>

enum { kSide = 16, kTrainCount = 192, kTestCount = 48, kCount = kTrainCount + kTestCount };

static const char* const kClasses[] = {"rows", "columns", "checks"};

typedef struct Camera {
  uint8_t pixels[kCount][kSide][kSide];
  holdfast_picture pictures[kCount];
  int32_t labels[kCount];
} Camera;

static void check(holdfast_status status) {
  if (status == HOLDFAST_OK) return;
  fprintf(stderr, "learn: %s\n", holdfast_last_error());
  exit(1);
}

// Noisy stripes and checks, in this camera's two greys.
static holdfast_domain take_images(Camera* camera, const char* name, int class_count, int dark, int light) {
  for (int i = 0; i < kCount; ++i) {
    const int label = i % class_count, shift = rand() % 4;
    for (int y = 0; y < kSide; ++y) {
      for (int x = 0; x < kSide; ++x) {
        const int row = (y + shift) / 2, column = (x + shift) / 2, bands[] = {row, column, row + column};
        camera->pixels[i][y][x] = (uint8_t)((bands[label] % 2 ? light : dark) + rand() % 40);
      }
    }
    camera->labels[i] = label;
    camera->pictures[i] =
        (holdfast_picture){.format = HOLDFAST_GREY, .data = camera->pixels[i], .width = kSide, .height = kSide};
  }
  return (holdfast_domain){.name = name,
                           .classes = kClasses,
                           .class_count = class_count,
                           .train = {camera->pictures, camera->labels, kTrainCount},
                           .test = {camera->pictures + kTrainCount, camera->labels + kTrainCount, kTestCount}};
}

static int show_progress(const holdfast_progress* progress, void* shown_epoch) {
  if (*(int*)shown_epoch != progress->epoch) {
    fprintf(stderr, "%s: epoch %d of %d\n", progress->domain, progress->epoch + 1, progress->epoch_count);
  }
  *(int*)shown_epoch = progress->epoch;
  return 0;  // anything else would cancel
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: learn FOLDER\n");
    return 2;
  }
  const char* folder = argv[1];
  static Camera day, night;
  int shown_epoch = -1;

  const char* options[] = {"method", "der++", "width", "8", "epochs", "6", NULL};
  holdfast_learner* learner;
  check(holdfast_learner_create(options, &learner));
  const holdfast_domain first = take_images(&day, "day", 2, 60, 200);
  check(holdfast_learn(learner, &first, 1, NULL, show_progress, &shown_epoch));
  check(holdfast_learner_save(learner, folder));
  holdfast_learner_destroy(learner);

  // The first camera's test images come along only so that it is scored again.
  check(holdfast_learner_load(folder, NULL, &learner));
  const holdfast_domain next[] = {take_images(&night, "night", 3, 0, 70),
                                  {.name = "day", .classes = kClasses, .class_count = 2, .test = first.test}};
  check(holdfast_learn(learner, next, 2, NULL, show_progress, &shown_epoch));
  check(holdfast_learner_save(learner, folder));
  const holdfast_summary* summary = holdfast_learner_summary(learner);
  for (int i = 0; i < summary->domain_count; ++i) {
    printf("%s: accuracy %.2f\n", summary->domains[i], summary->accuracy[i]);
  }
  holdfast_learner_destroy(learner);

  holdfast_predictor* predictor;
  holdfast_guess guess;
  check(holdfast_predictor_open(folder, NULL, &predictor));
  check(holdfast_predict(predictor, &night.pictures[kCount - 1], 1, &guess, NULL));
  printf("the last image shows %s\n", holdfast_predictor_info(predictor)->classes[guess.label]);
  holdfast_predictor_destroy(predictor);
  return 0;
}
