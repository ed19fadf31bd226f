#pragma once

// Goes before every source of `make test-tsan`. Under this macro protobuf's headers add a member to each message, which
// the libraries of the environment were compiled without.
#include <absl/base/config.h>
#undef ABSL_HAVE_THREAD_SANITIZER
