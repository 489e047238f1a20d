// holdfast's C API: a learner, a predictor and the fused losses. docs/c-api.md is the manual.
//
// Nothing here prints, exits or throws, and no call keeps a pointer to its arguments, unless it says so.
// The ABI only grows: by functions, by options, and by fields at the end of the structs that the library hands out.
#ifndef HOLDFAST_HOLDFAST_H
#define HOLDFAST_HOLDFAST_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// "0.1.0".
const char* holdfast_version(void);

// ---- Errors and options ----

typedef enum holdfast_status {
  HOLDFAST_OK = 0,
  HOLDFAST_BAD_ARGUMENT = 1,    // a pointer, size, label or option is wrong
  HOLDFAST_BAD_DATA = 2,        // a file or an encoded image is missing, damaged, or cannot be written
  HOLDFAST_DEVICE_ERROR = 3,    // the hardware or one of its libraries refused
  HOLDFAST_OUT_OF_MEMORY = 4,   // the job does not fit
  HOLDFAST_DIVERGED = 5,        // a value is no longer finite
  HOLDFAST_INTERNAL_ERROR = 6,  // a fault in holdfast, or an exception from a callback
  HOLDFAST_CANCELLED = 7        // by the progress callback
} holdfast_status;

// Why this thread's latest failed call failed. The next failure on this thread replaces the text.
const char* holdfast_last_error(void);

// Names and values in turn, as on the command line but with no dashes, and then NULL. NULL alone means none.
//
//   const char* options[] = {"method", "dare++", "epochs", "20", NULL};
typedef const char* const* holdfast_options;

// ---- Images ----

enum { HOLDFAST_RGB = 1, HOLDFAST_BGR = 2, HOLDFAST_GREY = 3, HOLDFAST_ENCODED = 4 };

// 8-bit pixels of any size, or the bytes of an image file. Both are resized exactly as the command line resizes files.
typedef struct holdfast_picture {
  int32_t format;         // one of the above
  const void* data;       // the top left pixel, or the file's first byte
  size_t size;            // of the file; for HOLDFAST_ENCODED only, which ignores the rest
  int32_t width, height;  // in pixels
  int64_t row_stride;     // bytes from a row to the one below, negative for bottom-up rows; 0 if rows are packed
  int32_t pixel_stride;   // bytes from a pixel to the next, such as 4 for BGRA; 0 if pixels are packed
} holdfast_picture;

// ---- Predicting ----

// Any number of threads may use one predictor at once.
typedef struct holdfast_predictor holdfast_predictor;

typedef struct holdfast_model_info {
  int32_t width, height;  // what images are resized to
  int32_t class_count;
  const char* const* classes;
  int32_t logit_count;  // per image: class_count, unless the run kept a larger head
  int32_t bit_depth;    // how many bits of an encoded 16-bit image are in use: 8 to 16
} holdfast_model_info;

typedef struct holdfast_guess {
  int32_t label;  // an index into the classes
  float probability;
} holdfast_guess;

// From a model.safetensors, or the run folder that holds one. The options are device, precision and threads.
holdfast_status holdfast_predictor_open(const char* path, holdfast_options options, holdfast_predictor** predictor);
// From that file's bytes.
holdfast_status holdfast_predictor_open_memory(const void* bytes, size_t size, holdfast_options options,
                                               holdfast_predictor** predictor);
void holdfast_predictor_destroy(holdfast_predictor* predictor);

// Valid as long as the predictor; NULL for NULL.
const holdfast_model_info* holdfast_predictor_info(const holdfast_predictor* predictor);

// Writes guesses[count] and logits[count * logit_count]. Either may be NULL.
holdfast_status holdfast_predict(const holdfast_predictor* predictor, const holdfast_picture* pictures, int64_t count,
                                 holdfast_guess* guesses, float* logits);

// ---- Learning ----

// One thread at a time may use a learner.
typedef struct holdfast_learner holdfast_learner;

typedef struct holdfast_samples {
  const holdfast_picture* pictures;
  const int32_t* labels;
  int64_t count;
} holdfast_samples;

typedef struct holdfast_domain {
  const char* name;
  // What the labels index, in UTF-8. A name that is new to the learner becomes its next class.
  // With NULL and 0, the labels are the learner's own indices, and a new class is named by its number.
  const char* const* classes;
  int32_t class_count;
  holdfast_samples train;  // none, to have an earlier domain of this name scored again
  holdfast_samples test;   // none, to leave it unscored
} holdfast_domain;

typedef struct holdfast_progress {
  const char* domain;
  const char* stage;
  int32_t epoch, epoch_count;  // `epoch` counts from 0
  double done;                 // the share of this call's domains that is learnt, from 0 to 1
} holdfast_progress;

typedef struct holdfast_summary {
  int32_t domain_count;
  const char* const* domains;
  const double* accuracy;  // on each domain after the latest was learnt, or NaN where it was not scored
  int32_t class_count;
  const char* const* classes;
  int32_t is_finished;  // 0 if it was loaded from a run that stopped within a domain
  // With the option tasks, the domains above are the tasks, and this is `accuracy` with the task known. Else NULL.
  const double* task_accuracy;
} holdfast_summary;

// Both are called on the thread that is learning. The first comes between batches, and cancels by returning non-zero.
typedef int (*holdfast_progress_callback)(const holdfast_progress* progress, void* user);
typedef void (*holdfast_notice_callback)(const char* notice, void* user);

// The options are those of `holdfast train`, except the ones that concern files.
holdfast_status holdfast_learner_create(holdfast_options options, holdfast_learner** learner);
// From a run folder. The options are device, precision and threads; by default, the run's.
holdfast_status holdfast_learner_load(const char* folder, holdfast_options options, holdfast_learner** learner);
void holdfast_learner_destroy(holdfast_learner* learner);

// Receives what the command line would print as notices, such as a new class. NULL stops that. `user` is kept.
holdfast_status holdfast_learner_on_notice(holdfast_learner* learner, holdfast_notice_callback callback, void* user);

// Learns the domains in order. The options are those of `holdfast learn`, such as epochs and lr; `callback` may be
// NULL. If it fails or is cancelled, the learner is as it was before the call. An unfinished learner goes on where it
// stopped, and must be given the domains that it was learning.
holdfast_status holdfast_learn(holdfast_learner* learner, const holdfast_domain* domains, int32_t count,
                               holdfast_options options, holdfast_progress_callback callback, void* user);

// Writes a run folder. It replaces a run there only if this learner loaded or saved that one.
// Called from the progress callback, it saves the unfinished run.
holdfast_status holdfast_learner_save(holdfast_learner* learner, const char* folder);

// Valid until the learner next finishes holdfast_learn(); NULL for NULL.
const holdfast_summary* holdfast_learner_summary(const holdfast_learner* learner);

// A predictor with a copy of the model as of the last finished domain.
holdfast_status holdfast_learner_predictor(const holdfast_learner* learner, holdfast_options options,
                                           holdfast_predictor** predictor);

// ---- The fused losses ----

// Where losses run, and their scratch memory. One thread at a time may use it.
typedef struct holdfast_losses holdfast_losses;

enum { HOLDFAST_FP32 = 1, HOLDFAST_BF16 = 2 };

// For host pointers. With 0 threads it takes all cores.
holdfast_status holdfast_losses_on_cpu(int32_t threads, holdfast_losses** losses);
// For device pointers. Calls only queue work on `stream`, a cudaStream_t, which is kept.
// On first use of a card, this call checks the losses against the CPU and waits for that, so make it outside a capture.
holdfast_status holdfast_losses_on_cuda(int32_t device, void* stream, holdfast_losses** losses);
void holdfast_losses_destroy(holdfast_losses* losses);

// Each writes one float to `loss`, and its gradient to dz. The matrices are contiguous [rows, columns], all of `dtype`,
// and a gradient overlaps no other matrix. The first two take up to 65,536 rows, and are 0 for fewer than two.

// Supervised contrastive loss on rows scaled to unit length: rows with equal labels[rows] attract each other.
holdfast_status holdfast_contrastive_loss(holdfast_losses* losses, int32_t dtype, int64_t rows, int64_t columns,
                                          const void* z, const int32_t* labels, float temperature, float* loss,
                                          void* dz);
// DARE's discrepancy: the binary cross-entropy between two heads' pairwise similarities.
holdfast_status holdfast_discrepancy_loss(holdfast_losses* losses, int32_t dtype, int64_t rows, int64_t columns,
                                          const void* z1, const void* z2, float* loss, void* dz1, void* dz2);
// Distillation by the mean over rows of KL(softmax(target / T) || softmax(z / T)), with no factor T^2.
holdfast_status holdfast_kl_loss(holdfast_losses* losses, int32_t dtype, int64_t rows, int64_t columns, const void* z,
                                 const void* target, float temperature, float* loss, void* dz);
// Distillation by the mean of (z - target)^2.
holdfast_status holdfast_mse_loss(holdfast_losses* losses, int32_t dtype, int64_t rows, int64_t columns, const void* z,
                                  const void* target, float* loss, void* dz);

#ifdef __cplusplus
}
#endif

#endif
