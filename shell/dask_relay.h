#pragma once

#include <memory>
#include <string>

#include "onnxql/cluster.h"

namespace onnxql::shell {

// The cluster of the Dask scheduler at this address. Only Python speaks to Dask, so the first use starts the Python
// package's relay, with the python3 beside this program, or else that on PATH.
[[nodiscard]] std::shared_ptr<Cluster> dask_relay(std::string address);

}  // namespace onnxql::shell
