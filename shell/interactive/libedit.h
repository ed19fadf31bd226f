#pragma once

#include <histedit.h>

#include "base/shared_library.h"

namespace onnxql::shell {

// libedit's functions. Only a shell at a terminal pays for loading them.
struct LibEdit {
  const SharedLibrary library{"libedit.so.0"};
  ONNXQL_IMPORT(library, el_cursor);
  ONNXQL_IMPORT(library, el_deletestr);
  ONNXQL_IMPORT(library, el_end);
  ONNXQL_IMPORT(library, el_init_fd);
  ONNXQL_IMPORT(library, el_set);
  ONNXQL_IMPORT(library, el_source);
  ONNXQL_IMPORT(library, el_wget);
  ONNXQL_IMPORT(library, el_wgetc);
  ONNXQL_IMPORT(library, el_wgets);
  ONNXQL_IMPORT(library, el_winsertstr);
  ONNXQL_IMPORT(library, el_wline);
  ONNXQL_IMPORT(library, el_wpush);
  ONNXQL_IMPORT(library, el_wset);
  ONNXQL_IMPORT(library, history);
  ONNXQL_IMPORT(library, history_end);
  ONNXQL_IMPORT(library, history_init);
};

}  // namespace onnxql::shell
