// cuDNN and cuBLAS are opened at run time, so that one binary also starts on machines without them.
#pragma once

#include <string>

namespace holdfast::kernels {

class SharedLibrary {
 public:
  // Looks in the folder that the environment variable `setting` names; failing that on the loader's path, in
  // `built_with`, and among the NVIDIA packages of the Python environments on PATH. It is never closed.
  SharedLibrary(const std::string& file, const char* setting, const char* built_with);

  template <class Function>
  Function find(const char* name) const {
    return reinterpret_cast<Function>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  std::string file_;
  void* handle_ = nullptr;
};

// Declares a member that holds the library's function of the same name. `library` must be an earlier member.
#define HF_IMPORT(function) decltype(&::function) const function = library.find<decltype(&::function)>(#function)

}  // namespace holdfast::kernels
