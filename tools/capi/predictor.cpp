#include "tools/capi/predictor.h"

#include <bit>

#include "methods/prediction/predictor.h"
#include "tools/capi/boundary.h"
#include "tools/capi/images.h"

using namespace holdfast;
using namespace holdfast::capi;

struct holdfast_predictor {
  holdfast_predictor(const TensorFile& model, const RuntimeOptions& options)
      : predictor(model, options), threads(options.threads) {}

  const Predictor predictor;
  const int threads;
  const std::vector<const char*> classes = c_strings(predictor.info().classes);
  const holdfast_model_info info{
      predictor.info().size.width, predictor.info().size.height, static_cast<int32_t>(classes.size()), classes.data(),
      predictor.outputs(),         predictor.info().bit_depth};
};

namespace holdfast::capi {

RuntimeOptions runtime_options(const Settings& settings) {
  RuntimeOptions options;
  OptionList list;
  options.declare(list);
  list.apply(settings);
  return options;
}

holdfast_status create_predictor(holdfast_options options, holdfast_predictor** predictor,
                                 const std::function<TensorFile()>& read) noexcept {
  return create(predictor, [&] {
    const RuntimeOptions runtime = runtime_options(settings_of(options));
    const TensorFile model = read();
    return holdfast_predictor(model, runtime);
  });
}

}  // namespace holdfast::capi

holdfast_status holdfast_predictor_open(const char* path, holdfast_options options, holdfast_predictor** predictor) {
  return create_predictor(options, predictor, [&] { return read_model(required(path, "path")); });
}

holdfast_status holdfast_predictor_open_memory(const void* bytes, size_t size, holdfast_options options,
                                               holdfast_predictor** predictor) {
  return create_predictor(options, predictor, [&] {
    return parse_model({static_cast<const char*>(required(bytes, "bytes")), size}, "the model in memory");
  });
}

void holdfast_predictor_destroy(holdfast_predictor* predictor) { delete predictor; }

const holdfast_model_info* holdfast_predictor_info(const holdfast_predictor* predictor) {
  return predictor != nullptr ? &predictor->info : nullptr;
}

holdfast_status holdfast_predict(const holdfast_predictor* predictor, const holdfast_picture* images, int64_t count,
                                 holdfast_guess* guesses, float* logits) {
  return guarded([&] {
    const Predictor& model = required(predictor, "predictor")->predictor;
    if (count < 0) fail(ErrorKind::usage, "count is {}", count);
    if (count == 0) return;
    required(images, "pictures");
    if (guesses == nullptr && logits == nullptr) fail(ErrorKind::usage, "guesses and logits are both null");

    // A power of two at a time, so that batches are whole and memory does not grow with `count`.
    constexpr int64_t kChunkBytes = 16 << 20;
    const ImageSize size = model.info().size;
    const int64_t outputs = model.outputs(), fitting = kChunkBytes / (size.bytes() + outputs * 4);
    const int64_t chunk = std::min<int64_t>(count, std::bit_floor<uint64_t>(std::max<int64_t>(fitting, 1)));
    const auto pixels = allocate_host(chunk * size.bytes(), {"a batch of images", "use a smaller model"});
    std::vector<float> own_logits(logits == nullptr ? chunk * outputs : 0);

    for (int64_t first = 0; first < count; first += chunk) {
      const int64_t rows = std::min(chunk, count - first);
      for_each_image("image", first, first + rows, predictor->threads, [&](int64_t i) {
        check_image(images[i]);
        write_image(images[i], size, model.info().bit_depth, pixels.get() + (i - first) * size.bytes());
      });
      const std::span<float> out(logits != nullptr ? logits + first * outputs : own_logits.data(), rows * outputs);
      model.logits(pixels.get(), rows, out);
      for (int64_t row = 0; guesses != nullptr && row < rows; ++row) {
        const Guess best = model.likeliest(out.subspan(row * outputs, outputs), 1)[0];
        guesses[first + row] = {best.label, static_cast<float>(best.probability)};
      }
    }
  });
}
