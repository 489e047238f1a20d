// The `holdfast` program. One with methods or backbones of its own registers them, and then calls this.
#pragma once

namespace holdfast::cli {

// Returns the exit status.
int main(int argc, char** argv);

}  // namespace holdfast::cli
