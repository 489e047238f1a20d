// The entry point for libFuzzer; see docs/data.md. An input's first byte chooses the parser.
#include "tests/data/fuzz_target.h"

using namespace holdfast::testing;

// Puts the seeds into the corpus folder, which is the last argument.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const std::filesystem::path corpus = (*arguments)[*count - 1];
  for (int parser = 0; parser < kParsers && std::filesystem::is_directory(corpus); ++parser) {
    write_file(corpus / fmt::format("seed{}", parser),
               static_cast<char>(parser) + FuzzTarget::seed(static_cast<Parser>(parser)));
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  static const FuzzTarget target;
  if (size > 0)
    target.accepts(static_cast<Parser>(bytes[0] % kParsers), {reinterpret_cast<const char*>(bytes + 1), size - 1});
  return 0;
}
