#include "tools/cli/program.h"

int main(int argc, char** argv) { return holdfast::cli::main(argc, argv); }
