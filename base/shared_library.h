#pragma once

#include <dlfcn.h>

#include "base/text.h"

namespace onnxql {

// A library that is loaded when it is first needed, so that other runs start sooner. It is never unloaded, and
// stays apart from any other copy in the process.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* file) : handle_(dlopen(file, RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) fail_model("cannot load ", dlerror());
  }

  // Looks in the libraries that it needs too.
  template <class Symbol>
  [[nodiscard]] Symbol* find(const char* name) const {
    void* address = dlsym(handle_, name);
    if (address == nullptr) fail_model("cannot load ", dlerror());
    return reinterpret_cast<Symbol*>(address);
  }

 private:
  void* handle_;
};

// A member that stands for the library's function of the same name.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define ONNXQL_IMPORT(library, name) decltype(::name)* const name = (library).find<decltype(::name)>(#name)

}  // namespace onnxql
