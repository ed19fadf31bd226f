#include "engine/catalog_source.h"

#include <algorithm>

#include "base/compare.h"
#include "base/parallel.h"
#include "base/text.h"
#include "engine/index.h"

namespace onnxql {
namespace {

// Looks that are quicker than this are always made. After a slower one, the pause is so many times as long.
constexpr auto kNegligible = std::chrono::milliseconds(2);
constexpr int kPauseFactor = 100;
// Comparing so many files is not worth a warning.
constexpr int kFewCopies = 200;

// Empty if there are none.
std::string differences(Catalog& catalog) {
  // This waits on the file system, so it takes every core whatever the number of models at once.
  std::vector<std::string> added;
  for_each_in_order(2, available_cores(), [&](std::size_t task, int /*worker*/) -> Continuation {
    if (task == 0) catalog.check_all(available_cores());
    if (task == 1) added = unindexed_models(catalog);
    return [] { return true; };
  });
  std::vector<std::string> parts;
  const auto mention = [&](std::size_t count, std::string_view what, std::string_view first) {
    if (count > 0)
      parts.push_back(concat(counted(count, "file"), ' ', what, " (", in_quotes(first), count > 1 ? ", ...)" : ")"));
  };
  for (const auto& [state, what] :
       {std::pair(CatalogEntry::State::kChanged, "changed"), std::pair(CatalogEntry::State::kGone, "gone")}) {
    const auto first = std::ranges::find(catalog.entries(), state, &CatalogEntry::state);
    if (first != catalog.entries().end())
      mention(std::ranges::count(catalog.entries(), state, &CatalogEntry::state), what, first->path);
  }
  if (!added.empty()) mention(added.size(), "new", added[0]);
  if (const auto copied = std::ranges::count(catalog.entries(), true, &CatalogEntry::restamped); copied > kFewCopies)
    parts.push_back(concat(counted(copied, "file"), " with new times had to be read and compared"));
  if (!catalog.complete()) parts.emplace_back("its indexing has not finished");
  return join(parts, ", ");
}

}  // namespace

Catalog::Selection select_entries(Catalog& catalog, const Prefilter& needs) {
  using Kind = Prefilter::Kind;
  if (needs.kind == Kind::kOperator) return catalog.with_operator(needs.op);
  if (needs.kind == Kind::kEdge) return catalog.with_edge(needs.op, needs.reader);
  if (needs.kind == Kind::kAttribute) {
    return catalog.with_attribute(needs.op, needs.attribute,
                                  [&](const Value& value) { return equals(value, needs.value) != false; });
  }
  if (needs.kind == Kind::kAtLeast || needs.kind == Kind::kAtMost) {
    return catalog.with_attribute(needs.op, needs.attribute, [&](const Value& value) {
      const auto result = needs.kind == Kind::kAtLeast ? compare(value, needs.value) : compare(needs.value, value);
      return !result || (needs.inclusive ? std::is_gteq(*result) : std::is_gt(*result));
    });
  }
  const bool all = needs.kind == Kind::kAll;
  Catalog::Selection selection(catalog.entries().size(), all);
  for (const Prefilter& part : needs.parts) {
    const Catalog::Selection other = select_entries(catalog, part);
    for (std::size_t i = 0; i < selection.size(); ++i) {
      if (other[i] != all) selection[i] = !all;
    }
  }
  return selection;
}

std::optional<Error> StalenessWatch::look(Catalog& catalog) {
  const auto start = std::chrono::steady_clock::now();
  if (start < next_look_) return std::nullopt;
  const std::string found = differences(catalog);
  if (const auto cost = std::chrono::steady_clock::now() - start; cost > kNegligible)
    next_look_ = start + (cost * kPauseFactor);
  if (std::exchange(said_, found) == found || found.empty()) return std::nullopt;
  return Error(Error::Stage::kUsage, concat("the catalog ", in_quotes(catalog.path()), " is out of date: ", found), {},
               concat("`onnxql index --db ", catalog.path(), "` brings it up to date"));
}

}  // namespace onnxql
