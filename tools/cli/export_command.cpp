#include "kernels/base/format.h"
#include "methods/trainer/storage/model_file.h"
#include "tools/cli/command.h"
#include "tools/cli/console.h"
#include "tools/export/onnx.h"

namespace holdfast::cli {
namespace {

struct ExportOptions {
  enum class Format { onnx } format = Format::onnx;
  std::string out;

  void declare(OptionList& list) {
    list.add("format", format, {"onnx"}, "what to write");
    list.add("out", out, "the file to write").by_default("beside the model, as model.onnx");
  }
};

int run_export(const std::vector<std::string>& positionals, const Settings& settings) {
  ExportOptions options;
  OptionList list;
  options.declare(list);
  list.apply(settings);

  std::filesystem::path path = model_file_in(positionals[0]);
  const TensorFile model = read_model(path);
  path = options.out.empty() ? path.replace_extension(".onnx") : std::filesystem::path(options.out);
  export_onnx(model, path);
  const ImageSize size = ModelInfo::of(model).size;
  fmt::print("wrote {}, which takes RGB pixels as uint8 [batch, {}, {}, 3]\n", printable(path), size.height,
             size.width);
  return 0;
}

}  // namespace

Command export_command() {
  ExportOptions defaults;
  OptionList list;
  defaults.declare(list);
  return {.name = "export",
          .summary = "Write a trained model for other runtimes",
          .examples =
              "Examples:\n"
              "  holdfast export runs/a --format onnx                  # writes runs/a/model.onnx\n"
              "  holdfast export runs/a --format onnx --out sorter.onnx",
          .positionals = {{"RUN", "a run folder, or its model.safetensors"}},
          .flags = flags_of(list),
          .run = run_export};
}

}  // namespace holdfast::cli
