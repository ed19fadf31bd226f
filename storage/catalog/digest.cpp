#include "storage/catalog/digest.h"

#include <map>

#include "base/hash.h"
#include "base/limits.h"
#include "base/text.h"
#include "storage/catalog/columns.h"
#include "storage/external_data.h"
#include "storage/skeleton.h"
#include "storage/tensor.h"

namespace onnxql {
namespace {

// What stands for a model's files.
struct Content {
  explicit Content(const Model& model) : skeleton(model.details().skeleton) {
    // The ranges of a text model's tensors refer to no file.
    if (is_text_model_path(model.path()))
      skeleton = std::make_shared<const std::string>(Expansion(*skeleton, model.stores()).bytes());
    if (!skeleton->contains("location")) return;  // The key that every external tensor has.
    ExternalCopies small;
    std::map<std::string_view, std::optional<Store>> stores;
    for_each_tensor(*skeleton, [&](std::string_view record) {
      try {
        const auto external = ExternalData::of(record);
        if (!external) return;
        const auto [store, added] = stores.try_emplace(external->location);
        if (added) store->second = track(model, external->location);
        if (!store->second) return;
        const StoredTensor tensor = StoredTensor::of_record(model, record);
        const std::uint64_t size = byte_count(tensor.elements(), tensor.dtype());
        if (size > kInlineTensorBytes) return;
        std::string& copy = small[{std::string(external->location), external->offset}];
        if (size > copy.size()) copy = store->second->read(external->offset, size);
      } catch (const Error& error) {
        if (error.stage != Error::Stage::kModel) throw;  // Otherwise a query that reads it meets the same failure.
      }
    });
    copies = encode_copies(small);
  }

  std::optional<Store> track(const Model& model, std::string_view location) {
    const DataFile file = DataFile::locate(model.path(), location);
    if (file.state == DataFile::State::kEscaping) return std::nullopt;
    data_files.push_back(TrackedFile::look_at(model.path(), file.location));
    return file.state == DataFile::State::kPresent ? std::optional(file.store()) : std::nullopt;
  }

  [[nodiscard]] std::uint64_t fingerprint() const { return hash_mix(hash_bytes(*skeleton), hash_bytes(copies)); }

  std::shared_ptr<const std::string> skeleton;
  std::string copies;
  std::vector<TrackedFile> data_files;
};

}  // namespace

ModelDigest ModelDigest::of(const std::string& path) {
  // Looked at first, so that a change during reading shows later.
  ModelDigest digest{.files = {TrackedFile::look_at(path, "")}};
  try {
    const Model model = load_model(path);
    const Content content(model);
    const AttributeColumn attributes = collect_attributes(model);
    digest.header = model.header();
    digest.operators = model.topology().operator_count();
    digest.fingerprint = content.fingerprint();
    digest.features = features_of(model, attributes);
    digest.topology = encode_topology(model);
    digest.attributes = encode_attributes(attributes);
    digest.skeleton = compress(*content.skeleton);
    if (!content.copies.empty()) digest.copies = compress(content.copies);
    for (const std::string* blob : {&digest.topology, &digest.attributes, &digest.skeleton, &digest.copies}) {
      if (blob->size() > limits::kCatalogBlobBytes)
        fail_model("its graph takes more than ", limits::kCatalogBlobBytes >> 20U, " MiB in a catalog");
    }
    digest.files.append_range(content.data_files);
    return digest;
  } catch (const Error& error) {
    if (error.stage != Error::Stage::kModel) throw;
    return {.files = std::move(digest.files), .problem = error.message};
  }
}

std::optional<std::uint64_t> fingerprint_of(const std::string& path) {
  try {
    return Content(load_model(path)).fingerprint();
  } catch (const Error& error) {
    if (error.stage != Error::Stage::kModel) throw;
    return std::nullopt;
  }
}

}  // namespace onnxql
