#include "storage/save/saver.h"

#include <algorithm>
#include <filesystem>

#include "base/limits.h"
#include "base/text.h"
#include "base/watch.h"
#include "storage/edit/serializer.h"
#include "storage/external_data.h"
#include "storage/onnx/text_form.h"
#include "storage/onnx_fields.h"
#include "storage/save/data_folder.h"
#include "storage/skeleton.h"
#include "storage/tensor.h"

namespace onnxql {
namespace {

namespace fs = std::filesystem;

// A model on its way out: a skeleton, and all that its payloads refer to.
struct Content {
  Content(const Model& model, std::string_view replacement)
      : stores(model.stores().begin(), model.stores().end()), as_read(replacement.empty() && !model.edited()) {
    if (model.lazy_columns() != nullptr && is_text_model_path(model.path())) {
      // From a catalog, store 0 is the text itself. Opening checks that it is as it was indexed.
      std::ignore = stores[0].opened();
      stores[0] = load_model(model.path()).stores()[0];
    }
    if (as_read) {
      skeleton = *model.details().skeleton;
    } else {
      skeleton = replacement.empty() ? owned = skeleton_of(model) : replacement;
    }
  }
  Content(const Content&) = delete;
  Content& operator=(const Content&) = delete;
  ~Content() = default;

  void change_tensors(const std::function<std::optional<std::string>(std::string_view)>& change) {
    std::string changed = transform_tensors(skeleton, change);
    if (changed == skeleton) return;
    skeleton = owned = std::move(changed);
    as_read = false;
  }

  // Fails past what protobuf can read.
  [[nodiscard]] Expansion expansion() const {
    Expansion whole(skeleton, stores);
    if (whole.size() > limits::kModelGraphBytes)
      fail_model("the model would take ", whole.size(),
                 " bytes in one file, and ONNX allows 2 GB: keep its weights external");
    return whole;
  }

  std::string owned;
  std::string_view skeleton;
  std::vector<Store> stores;
  bool as_read;  // Store 0 is the whole of it.
};

void embed_external(const Model& model, Content& content) {
  content.change_tensors([&](std::string_view record) -> std::optional<std::string> {
    const auto range = ExternalData::of(record) ? StoredTensor::of_record(model, record).range() : std::nullopt;
    if (!range) return std::nullopt;
    content.stores.push_back(range->store);
    const Payload payload{.field = fields::tensor::kRawData,
                          .store = static_cast<std::uint32_t>(content.stores.size() - 1),
                          .offset = range->offset,
                          .size = range->size};
    return with_elements(record, payload.encode());
  });
}

// An embedded tensor that an edit made, and that a skeleton would not have held.
bool is_new_and_large(std::string_view record) {
  const std::string_view payload = wire::find_bytes(record, Payload::kField);
  return payload.empty() ? wire::find_bytes(record, fields::tensor::kRawData).size() > kInlineTensorBytes
                         : Payload::decode(payload).store != 0;
}

// Keeps the other keys, since the file's content is the same.
std::string with_location(std::string_view record, std::string_view location) {
  return wire::transform(record, fields::tensor::kExternalData, [&](std::string_view entry) {
    return wire::find_bytes(entry, fields::entry::kKey) == "location"
               ? wire::replace_bytes(entry, fields::entry::kValue, location)
               : std::string(entry);
  });
}

// A new data file, tensor by tensor.
class DataWriter {
 public:
  explicit DataWriter(const std::string& path) : pending_(path) {}

  [[nodiscard]] PendingFile& pending() { return pending_; }

  ExternalData append(const StoredTensor& tensor) {
    // Runtimes map large tensors, which needs whole pages.
    constexpr std::uint64_t kPage = 4096;
    constexpr std::uint64_t kCacheLine = 64;
    const auto range = tensor.range();
    const std::uint64_t length = range ? range->size : byte_count(tensor.elements(), tensor.dtype());
    const std::uint64_t alignment = length >= 4 * kPage ? kPage : kCacheLine;
    const ExternalData place{.offset = (size_ + alignment - 1) / alignment * alignment, .length = length};
    if (const auto old = ExternalData::of(tensor.record())) {
      const auto [tied, added] = copied_.try_emplace({old->location, old->offset, length}, place);
      if (!added) return tied->second;
    }
    File& file = pending_.file();
    file.append(std::string(place.offset - size_, '\0'));
    if (range) {
      range->store.copy_to(file, range->offset, range->size);
    } else {
      tensor.scan([&](std::string_view chunk) { file.append(chunk); });
    }
    size_ = place.offset + length;
    return place;
  }

 private:
  PendingFile pending_;
  std::uint64_t size_ = 0;
  std::map<std::tuple<std::string_view, std::uint64_t, std::uint64_t>, ExternalData> copied_;
};

// One try at saving. A data file of which the model still reads all that it did stays as it is, or is copied whole.
// What is left of the others goes into one new file, with new large tensors.
class Save {
 public:
  Save(const Model& model, const SaveRequest& request, DataUsers& users)
      : model_(model),
        request_(request),
        users_(users),
        content_(model, request.skeleton),
        folder_(request.target, request.in_place, users) {}

  Saved run() {
    if (request_.in_place && content_.as_read && !moves_weights()) return {};
    const std::set<std::string> spared = request_.in_place ? std::set<std::string>() : source_data();
    if (spared.contains(entry_path(request_.target)))
      fail_model("the output ", in_quotes(request_.target), " would replace the model's external data");
    if (request_.weights == Weights::kEmbed) embed_external(model_, content_);
    place_existing_data();
    write_new_data();
    std::vector<std::string> old_data = data_entries_of(request_.target);
    write_model();
    folder_.commit();
    saved_.written = true;
    std::erase_if(old_data, [&](const std::string& entry) { return spared.contains(entry); });
    for (const std::string& deleted : users_.delete_unused(old_data))
      freed_wanted_name_ |= std::ranges::contains(folder_.taken(), deleted);
    return std::move(saved_);
  }

  [[nodiscard]] bool freed_wanted_name() const { return freed_wanted_name_; }

 private:
  [[nodiscard]] bool moves_weights() const {
    if (request_.weights == Weights::kKeep) return false;
    bool moves = false;
    for_each_tensor(content_.skeleton, [&](std::string_view record) {
      const bool external = ExternalData::of(record).has_value();
      moves |= request_.weights == Weights::kEmbed ? external
                                                   : !external && is_large(StoredTensor::of_record(model_, record));
    });
    return moves;
  }

  [[nodiscard]] DataUses source_uses() const { return data_uses(*model_.origin().details().skeleton); }

  // The entry paths of the source's data files, and of what they link to.
  [[nodiscard]] std::set<std::string> source_data() const {
    std::set<std::string> entries;
    for (const auto& [location, use] : source_uses()) {
      const DataFile file = DataFile::locate(model_.path(), location);
      if (file.state == DataFile::State::kPresent) entries.insert({entry_path(file.path), file.real_path});
    }
    return entries;
  }

  void place_existing_data() {
    const DataUses now = data_uses(content_.skeleton);
    const DataUses before = content_.as_read ? now : source_uses();
    std::vector<std::string> missing;
    for (const auto& [location, old_use] : before) {
      const DataFile file = DataFile::locate(model_.path(), location);
      if (file.state == DataFile::State::kPresent) data_mode_source_ = file.real_path;
      const auto used = now.find(location);
      if (used == now.end()) continue;
      if (file.state == DataFile::State::kEscaping) fail_model(file.problem());
      if (file.state == DataFile::State::kMissing) {
        missing.push_back(file.problem());
        continue;
      }
      if (used->second.end > file.store().size()) fail_model("a tensor lies past the end of ", in_quotes(file.path));
      if (!std::ranges::includes(used->second.offsets, old_use.offsets)) {
        dissolved_.insert(location);
      } else if (!serves_target(file)) {
        if (std::string placed = folder_.add_copy(file.real_path, location); placed != location)
          renamed_[location] = std::move(placed);
      }
    }
    if (missing.empty()) return;
    const std::string others = missing.size() > 1 ? concat(", like ", missing.size() - 1, " more") : "";
    saved_.missing_data = missing[0] + others;
  }

  // Whether the location leads to this file from the target too, once that is a plain file.
  [[nodiscard]] bool serves_target(const DataFile& file) const {
    const DataFile there = DataFile::locate(request_.target, file.location);
    return there.below_given_folder && there.real_path == file.real_path &&
           there.real_path != entry_path(request_.target);
  }

  void write_new_data() {
    const bool keeps = request_.weights == Weights::kKeep && !content_.as_read;
    const bool all_large = request_.weights == Weights::kExternal ||
                           (keeps && Expansion(content_.skeleton, content_.stores).size() > limits::kModelGraphBytes);
    const bool new_large = keeps && !data_mode_source_.empty();
    if (!all_large && !new_large && renamed_.empty()) return;

    std::optional<DataWriter> writer;
    std::map<const char*, ExternalData> places;
    for_each_tensor(content_.skeleton, [&](std::string_view record) {
      const StoredTensor tensor = StoredTensor::of_record(model_, record);
      const auto external = ExternalData::of(record);
      if (external ? !dissolved_.contains(external->location)
                   : !is_large(tensor) || !(all_large || (new_large && is_new_and_large(record)))) {
        return;
      }
      if (!writer) {
        writer.emplace(request_.target);
        writer->pending().take_mode_of(data_mode_source_.empty() ? model_.path() : data_mode_source_,
                                       request_.in_place);
      }
      places[record.data()] = writer->append(tensor);
    });
    const std::string location =
        writer ? folder_.add(writer->pending(), fs::path(request_.target).filename().string() + ".data") : "";

    content_.change_tensors([&](std::string_view record) -> std::optional<std::string> {
      if (const auto place = places.find(record.data()); place != places.end()) {
        place->second.location = location;
        return place->second.applied_to(record);
      }
      const auto external = ExternalData::of(record);
      const auto renamed = external ? renamed_.find(external->location) : renamed_.end();
      return renamed == renamed_.end() ? std::nullopt : std::optional(with_location(record, renamed->second));
    });
  }

  void write_model() {
    PendingFile pending(request_.target);
    pending.take_mode_of(model_.path(), request_.in_place);
    if (is_text_model_path(request_.target)) {
      pending.file().append(text());
    } else if (content_.as_read) {
      const Store source = content_.stores[0].opened();
      source.copy_to(pending.file(), 0, source.size());
    } else {
      content_.expansion().write_to(pending.file());
    }
    if (request_.in_place) pending.sync();
    // Someone else's write in the meantime must be neither mixed in nor lost. Opening checks for one.
    std::ignore = content_.stores[0].opened();
    if (request_.in_place && is_text_model_path(model_.path()) && !source_text())
      fail_model(in_quotes(model_.path()), " has changed since it was read");
    watch::poll();  // The last moment at which Ctrl-C can spare the file.
    pending.publish(request_.in_place);
  }

  // With its comments and layout. Nothing unless the file is text, and still says what the model was read from.
  [[nodiscard]] std::optional<std::string> source_text() const {
    if (!is_text_model_path(model_.path()) || !stamp_of(model_.path())) return std::nullopt;
    std::string source = read_text_file(model_.path(), limits::kTextModelBytes);
    const Store& read = content_.stores[0];
    return parse_text_form(without_bom(source)) == read.read(0, read.size()) ? std::optional(std::move(source))
                                                                             : std::nullopt;
  }

  [[nodiscard]] std::string text() const {
    const auto check_size = [](std::uint64_t size) {
      if (size > limits::kTextModelBytes) fail_model("the model is too large for the text form; write it as .onnx");
    };
    if (auto source = content_.as_read ? source_text() : std::nullopt) return std::move(*source);
    const Expansion whole = content_.expansion();
    check_size(whole.size());
    std::string printed = print_text_form(whole.bytes());
    check_size(printed.size());
    return printed;
  }

  const Model& model_;
  const SaveRequest& request_;
  DataUsers& users_;
  Content content_;
  DataFolder folder_;
  std::set<std::string, std::less<>> dissolved_;
  std::map<std::string, std::string, std::less<>> renamed_;
  std::string data_mode_source_;  // One of the source's data files; empty if it has none.
  Saved saved_;
  bool freed_wanted_name_ = false;
};

}  // namespace

Saved save_model(const Model& model, const SaveRequest& request, DataUsers& users) {
  {
    Save save(model, request, users);
    Saved saved = save.run();
    if (request.in_place || !save.freed_wanted_name()) return saved;
  }
  // An older output's data had the name. Saving again gives the bytes that an empty folder would have got.
  return Save(model, request, users).run();
}

std::string model_bytes(const Model& model, Weights weights) {
  Content content(model, {});
  if (weights == Weights::kEmbed) embed_external(model, content);
  return content.as_read ? content.stores[0].read(0, content.stores[0].size()) : content.expansion().bytes();
}

}  // namespace onnxql
