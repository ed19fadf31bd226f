#include "engine/cluster/jobs.h"

namespace onnxql::cluster {

void read(const Spread& spread, const Script& script, std::size_t place, const Statement& statement,
          Observer& observer) {
  Database::State& database = spread.database();
  const std::vector<std::uint32_t> models = database.focus
                                                ? std::vector{*database.focus}
                                                : database.sources.candidates(Database::State::first_needs(statement));
  Tasks tasks(database.options, Job::kQuery);
  spread.start(tasks, models, observer, [&](Batch /*batch*/) { return pack(script) + pack(place); });
  database.combine(statement, [&] { return tasks.next(); }, observer);
}

std::string read_share(Unpacker& task, Database::State& database) {
  const std::vector<std::uint32_t> models = take_share(task, database);
  const std::vector<Statement> statements = database.compile(task.take<Script>());
  return database.read_part(statements.at(task.take<std::size_t>()), models);
}

}  // namespace onnxql::cluster
