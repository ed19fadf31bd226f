#include "storage/onnx/runtime.h"

#include <onnxruntime/core/session/onnxruntime_c_api.h>

#include <algorithm>
#include <future>

#include "base/child_process.h"
#include "base/pack.h"
#include "base/shared_library.h"
#include "base/text.h"
#include "base/watch.h"

namespace onnxql {
namespace {

// Held shared while a session is made or released, which takes locks that a child process must not inherit.
std::shared_timed_mutex in_use;

const OrtApi& load_api() {
  const OrtApiBase* base = SharedLibrary("libonnxruntime.so.1").find<decltype(OrtGetApiBase)>("OrtGetApiBase")();
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr)
    fail_model("ONNX Runtime ", base->GetVersionString(), " is too old: 1.", ORT_API_VERSION, " is needed");
  return *api;
}

const OrtApi& api() {
  static const OrtApi& loaded = load_api();
  return loaded;
}

struct Release {
  void operator()(OrtStatus* object) const { api().ReleaseStatus(object); }
  void operator()(OrtSessionOptions* object) const { api().ReleaseSessionOptions(object); }
  void operator()(OrtSession* object) const { api().ReleaseSession(object); }
  void operator()(OrtRunOptions* object) const { api().ReleaseRunOptions(object); }
  void operator()(OrtValue* object) const { api().ReleaseValue(object); }
  void operator()(OrtTensorTypeAndShapeInfo* object) const { api().ReleaseTensorTypeAndShapeInfo(object); }
};
template <class T>
using Owned = std::unique_ptr<T, Release>;

// Its messages quote its own source: "/src/file.cc:40 void f(int) what went wrong".
std::string without_source_places(std::string message) {
  for (std::size_t place = 0; (place = std::min(message.find(".cc:"), message.find(".h:"))) != std::string::npos;) {
    const std::size_t start = message.rfind(' ', place) + 1;
    std::size_t end = message.find(' ', place);
    if (const std::size_t close = message.find(") ", place); close != std::string::npos) end = close + 1;
    message.erase(start, end == std::string::npos ? end : end + 1 - start);
  }
  std::ranges::replace(message, '\n', ' ');
  message.erase(message.find_last_not_of(' ') + 1);
  return message;
}

// Why the allocator refused. ONNX Runtime passes on only the text of an exception.
thread_local std::exception_ptr stop;

void check(OrtStatus* result) {
  const Owned<OrtStatus> status(result);
  if (stop) std::rethrow_exception(std::exchange(stop, nullptr));
  if (status) fail_model("ONNX Runtime: ", without_source_places(api().GetErrorMessage(status.get())));
}

// Calls a function whose last parameter receives its result.
template <class Result, class Function, class... Arguments>
Result call(Function function, Arguments... arguments) {
  Result result{};
  check(function(arguments..., &result));
  return result;
}

template <class T, class Function, class... Arguments>
Owned<T> make(Function function, Arguments... arguments) {
  return Owned<T>(call<T*>(function, arguments...));
}

OrtAllocator* allocator() {
  static auto* const plain = call<OrtAllocator*>(api().GetAllocatorWithDefaultOptions);
  return plain;
}

thread_local Session::Meter* current_meter = nullptr;

// A tensor can have any size, so the budget must be asked before it is made.
void* allocate_within_budget(OrtAllocator* /*self*/, std::size_t bytes) {
  if (current_meter != nullptr) {
    if (bytes > current_meter->allowed) throw std::length_error("a tensor grows out of proportion");
    current_meter->largest = std::max<std::uint64_t>(current_meter->largest, bytes);
  }
  try {
    watch::reserve(bytes);
  } catch (const Error&) {
    stop = std::current_exception();
    throw std::bad_alloc();
  }
  return allocator()->Alloc(allocator(), bytes);
}

// Never released: other static objects may be gone by then.
OrtEnv* environment() {
  static auto* const created = [] {
    auto* env = call<OrtEnv*>(api().CreateEnv, ORT_LOGGING_LEVEL_FATAL, "onnxql");
    check(api().DisableTelemetryEvents(env));
    static OrtAllocator budgeted{
        .version = ORT_API_VERSION,
        .Alloc = allocate_within_budget,
        .Free = [](OrtAllocator* /*self*/, void* memory) { allocator()->Free(allocator(), memory); },
        .Info = [](const OrtAllocator* /*self*/) { return allocator()->Info(allocator()); },
        .Reserve = allocate_within_budget};
    check(api().RegisterAllocator(env, &budgeted));
    return env;
  }();
  return created;
}

Owned<OrtSessionOptions> session_options(int threads) {
  auto options = make<OrtSessionOptions>(api().CreateSessionOptions);
  check(api().SetIntraOpNumThreads(options.get(), threads));
  check(api().SetSessionGraphOptimizationLevel(options.get(), ORT_DISABLE_ALL));
  check(api().DisableCpuMemArena(options.get()));
  check(api().DisableMemPattern(options.get()));
  check(api().SetSessionLogSeverityLevel(options.get(), ORT_LOGGING_LEVEL_FATAL));
  check(api().AddSessionConfigEntry(options.get(), "session.use_env_allocators", "1"));
  check(api().AddSessionConfigEntry(options.get(), "session.disable_prepacking", "1"));
  check(api().AddSessionConfigEntry(options.get(), "session.intra_op.allow_spinning", "0"));
  return options;
}

// The two numberings agree up to float4.
ONNXTensorElementDataType to_runtime(DataType type) {
  if (type == DataType::kUint2) return ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2;
  if (type == DataType::kInt2) return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2;
  if (type > DataType::kFloat4E2M1) fail_model("ONNX Runtime takes no tensors of the type ", name_of(type));
  return static_cast<ONNXTensorElementDataType>(type);
}

DataType from_runtime(ONNXTensorElementDataType type) {
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2) return DataType::kUint2;
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2) return DataType::kInt2;
  if (type > ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT4E2M1) fail_model("ONNX Runtime gave a tensor of an unknown type");
  return static_cast<DataType>(type);
}

Owned<OrtValue> to_runtime(const Session::Input& input) {
  const ONNXTensorElementDataType type = to_runtime(input.dtype);
  if (input.dtype != DataType::kString && !input.bytes.empty()) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): inputs are only read.
    void* bytes = const_cast<char*>(input.bytes.data());
    return make<OrtValue>(api().CreateTensorWithDataAsOrtValue, allocator()->Info(allocator()), bytes,
                          input.bytes.size(), input.dims.data(), input.dims.size(), type);
  }
  if (element_count(input.dims) != input.strings.size())
    fail_model("the elements of ", in_quotes(input.name), " do not fit its shape");
  auto value = make<OrtValue>(api().CreateTensorAsOrtValue, allocator(), input.dims.data(), input.dims.size(), type);
  for (std::size_t i = 0; i < input.strings.size(); ++i) {
    const std::string& text = input.strings[i];
    text.copy(call<char*>(api().GetResizedStringTensorElementBuffer, value.get(), i, text.size()), text.size());
  }
  return value;
}

TensorData tensor_from(OrtValue* value) {
  const auto info = make<OrtTensorTypeAndShapeInfo>(api().GetTensorTypeAndShape, value);
  TensorData data{.dtype = from_runtime(call<ONNXTensorElementDataType>(api().GetTensorElementType, info.get()))};
  data.dims.resize(call<std::size_t>(api().GetDimensionsCount, info.get()));
  check(api().GetDimensions(info.get(), data.dims.data(), data.dims.size()));
  const auto count = call<std::size_t>(api().GetTensorShapeElementCount, info.get());
  if (data.dtype == DataType::kString) {
    for (std::size_t i = 0; i < count; ++i) {
      std::string& text =
          data.strings.emplace_back(call<std::size_t>(api().GetStringTensorElementLength, value, i), '\0');
      check(api().GetStringTensorElement(value, text.size(), i, text.data()));
    }
  } else if (count > 0) {
    watch::reserve(byte_count(count, data.dtype));
    data.bytes.assign(static_cast<const char*>(call<void*>(api().GetTensorMutableData, value)),
                      byte_count(count, data.dtype));
  }
  return data;
}

ONNXType kind_of(OrtValue* value) {
  const bool present = value != nullptr && call<int>(api().HasValue, value) != 0;
  return present ? call<ONNXType>(api().GetValueType, value) : ONNX_TYPE_UNKNOWN;
}

void flatten(OrtValue* value, std::vector<TensorData>& out) {
  const ONNXType kind = kind_of(value);
  if (kind == ONNX_TYPE_UNKNOWN) return;
  if (kind == ONNX_TYPE_TENSOR) {
    out.push_back(tensor_from(value));
    return;
  }
  const auto count = static_cast<int>(call<std::size_t>(api().GetValueCount, value));
  for (int i = 0; i < count; ++i) flatten(make<OrtValue>(api().GetValue, value, i, allocator()).get(), out);
}

}  // namespace

struct Session::Handle {
  [[nodiscard]] std::vector<Owned<OrtValue>> run(const OrtRunOptions* options, std::span<const Input> inputs,
                                                 std::span<const std::string> outputs) const {
    std::vector<Owned<OrtValue>> owned;
    std::vector<const OrtValue*> values;
    std::vector<const char*> input_names;
    std::vector<const char*> output_names;
    output_names.reserve(outputs.size());
    for (const Input& input : inputs) {
      values.push_back(owned.emplace_back(to_runtime(input)).get());
      input_names.push_back(input.name.c_str());
    }
    for (const std::string& name : outputs) output_names.push_back(name.c_str());
    std::vector<OrtValue*> results(outputs.size());
    check(api().Run(session.get(), options, input_names.data(), values.data(), values.size(), output_names.data(),
                    output_names.size(), results.data()));
    return {results.begin(), results.end()};
  }

  Owned<OrtSession> session;
};

Session::Session(std::unique_ptr<Handle> handle) : handle_(std::move(handle)) {}
Session::Session(Session&&) noexcept = default;

// The old session goes with `other`, under the destructor's lock.
Session& Session::operator=(Session&& other) noexcept {
  handle_.swap(other.handle_);
  return *this;
}

Session::~Session() {
  const std::shared_lock lock(in_use);
  handle_.reset();
}

std::vector<TensorData> Session::evaluate(std::string_view model, std::span<const Input> inputs,
                                          std::span<const std::string> outputs, bool isolated) {
  std::shared_lock lock(in_use);
  OrtEnv* env = environment();
  const auto compute = [&] {
    const Handle once{
        make<OrtSession>(api().CreateSessionFromArray, env, model.data(), model.size(), session_options(1).get())};
    std::vector<TensorData> tensors;
    for (Owned<OrtValue>& value : once.run(nullptr, inputs, outputs)) {
      if (kind_of(value.get()) != ONNX_TYPE_TENSOR) fail_model("the result is not a tensor");
      tensors.push_back(tensor_from(value.get()));
      value.reset();
    }
    return tensors;
  };
  if (!isolated) return compute();

  lock.unlock();
  struct Outcome {
    std::vector<TensorData> tensors;
    std::optional<Error> error;
  };
  const auto packed = in_child_process(in_use, [&] {
    try {
      return pack(Outcome{.tensors = compute()});
    } catch (const Error& error) {
      return pack(Outcome{.error = error});
    }
  });
  if (!packed) fail_model("ONNX Runtime crashes on it");
  auto outcome = unpack<Outcome>(*packed);
  if (outcome.error) throw Error(*outcome.error);
  return std::move(outcome.tensors);
}

Session Session::of_file(const std::string& path, int threads) {
  const std::shared_lock lock(in_use);
  OrtEnv* env = environment();
  return Session(std::make_unique<Handle>(
      make<OrtSession>(api().CreateSession, env, path.c_str(), session_options(threads).get())));
}

std::vector<std::vector<TensorData>> Session::run(std::span<const Input> inputs, std::span<const std::string> outputs,
                                                  Meter& meter) {
  const auto options = make<OrtRunOptions>(api().CreateRunOptions);
  auto running = std::async(std::launch::async, [&, outer = watch::current()] {
    const watch::Scope scope({}, outer);
    current_meter = &meter;
    return handle_->run(options.get(), inputs, outputs);
  });
  try {
    while (running.wait_for(watch::kPollInterval) != std::future_status::ready) watch::poll();
  } catch (const Error&) {
    check(api().RunOptionsSetTerminate(options.get()));
    throw;
  }
  std::vector<std::vector<TensorData>> results;
  for (Owned<OrtValue>& value : running.get()) {
    flatten(value.get(), results.emplace_back());
    value.reset();
  }
  return results;
}

}  // namespace onnxql
