#include "engine/model_failure.h"

#include "base/watch.h"

namespace onnxql {

std::optional<Error> failure_of(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    // A cancellation or a deadline still holds, whereas the memory that this model took is free again.
    if (error.stage == Error::Stage::kStopped) watch::poll();
    return error;
  } catch (const std::bad_alloc&) {
    return Error(Error::Stage::kModel, "there is not enough memory for this model");
  } catch (const std::exception& error) {
    return Error(Error::Stage::kModel, error.what());
  }
}

}  // namespace onnxql
