#include "engine/cluster/spread.h"

#include <algorithm>

#include "query/compiler.h"
#include "query/parser.h"

namespace onnxql::cluster {
namespace {

// The definitions in force that one script made, by the places of their names.
struct Definitions {
  Script script;
  std::vector<std::uint32_t> places;
};

struct Language {
  Map parameters;
  std::vector<Definitions> definitions;
};

Language language_of(const Environment& environment) {
  std::map<const Script*, std::vector<std::uint32_t>> places;
  for (const auto& [name, definition] : environment.definitions) {
    const SourceSpan& span = definition->name.span;
    places[span.script.get()].push_back(span.begin);
  }
  Language language{environment.parameters};
  for (auto& [script, begins] : places) language.definitions.emplace_back(*script, std::move(begins));
  return language;
}

void adopt(const Language& language, Environment& environment) {
  environment.parameters = language.parameters;
  for (const auto& [script, places] : language.definitions) {
    for (const syntax::Command& command : Parser(std::make_shared<const Script>(script)).script()) {
      if (command.definition && std::ranges::contains(places, command.definition->name.span.begin))
        environment.definitions[command.definition->name.text] = command.definition;
    }
  }
}

}  // namespace

Spread::Spread(Database::State& database) : database_(database) {
  if (has_cluster()) language_ = pack(language_of(database.compiler->environment()));
}

void Spread::start(Tasks& tasks, std::span<const std::uint32_t> models, Observer& observer,
                   const std::function<std::string(Batch)>& request) const {
  std::vector<SharedModel> shared;
  std::vector<std::uint64_t> bytes;
  for (const std::uint32_t number : models) {
    watch::tick(32);
    const SharedModel& model = shared.emplace_back(database_.sources.share(number));
    bytes.push_back(model.bytes);
    tasks.uses(model.file.path);
    tasks.uses(model.catalog);
  }
  if (models.empty()) return;
  std::vector<std::string> contents;
  for (const Batch batch : cut_batches(bytes, tasks.count_for(models.size(), observer)))
    contents.push_back(language_ + pack(batch.of(shared)) + request(batch));
  tasks.start(std::move(contents));
}

std::vector<std::uint32_t> take_share(Unpacker& task, Database::State& database) {
  adopt(task.take<Language>(), database.compiler->environment());
  const auto shared = task.take<std::vector<SharedModel>>();
  database.sources.adopt(shared);
  return shared | std::views::transform(&SharedModel::number) | std::ranges::to<std::vector>();
}

}  // namespace onnxql::cluster
