#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/eval/edits.h"
#include "engine/match/may_match.h"
#include "query/statement.h"
#include "storage/model.h"

// Statements on one model alone, aggregates and LIMIT included. Handles in values carry `number` as their model.
namespace onnxql {

// Gives the rows of a read or a CHECK, with pieces of the model as handles, until `each` returns false.
void for_each_row(const Statement& statement, const Model& model, std::uint32_t number,
                  const std::function<bool(std::span<const Value>)>& each);
// What a rewriting statement asks for, in the order in which its rows were found. Changes nothing.
[[nodiscard]] std::vector<RowEdits> collect_edits(const Statement& statement, const Model& model, std::uint32_t number);

// Warnings of labels in the statement that neither a schema nor `known` knows, and of such edge types.
[[nodiscard]] std::vector<Error> unknown_labels(const Statement& statement, std::span<const OpId> known);

}  // namespace onnxql
