#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "onnxql/error.h"
#include "onnxql/value.h"
#include "storage/topology.h"

// What the rows of a rewriting statement ask for, before anything has changed.
// An "operand" is a Value: a vertex, tensor or edge of the model; a NewTensor; null for an omitted input; or a literal
// (a number, boolean or string, or nested lists of them) whose type is still open.
namespace onnxql {

struct TermAttribute {
  std::string name;
  Value value;  // Null leaves the attribute out. An operand can stand for a tensor attribute.
  // Set if it was spread from this operator's `attrs`. Its record then counts, with references and bodies.
  VertexId copied_from = VertexId::kNone;
};

// Something to build. A term that several operands of a row share is built once.
struct Term {
  enum class Kind : std::uint8_t {
    kOperator,
    kConstant,  // `tensor(...)`: inputs[0] is a literal, of the type `dtype` unless that is undefined.
    kFold,      // inputs[0] is an operand. Output i stands for output i of its term, or for the operand itself.
    kInput,     // A new graph input: `attributes` has its name, dtype and shape.
  };

  Kind kind = Kind::kOperator;
  OpId op = OpId::kNone;
  VertexId copy_of = VertexId::kNone;     // `n(...)`: `attributes` then come on top of that operator's own.
  List inputs;                            // Operands.
  std::vector<TermAttribute> attributes;  // Each name once.
  std::uint32_t outputs = 0;              // 0 where the script does not say.
  DataType dtype = DataType::kUndefined;
  const SourceSpan* span = nullptr;  // Lives as long as the statement.
  std::string skipped;               // Why a row that uses this is skipped, if it is.
  int height = 0;                    // Of the terms below it.
};

// What a Value of the kind kOpaque holds.
struct NewTensor final : Value::Shared {
  NewTensor(std::shared_ptr<const Term> term, std::uint32_t port) : term(std::move(term)), port(port) {}
  static Value make(std::shared_ptr<const Term> term, std::uint32_t port = 0) {
    return Value::opaque(new NewTensor(std::move(term), port));
  }
  static const NewTensor& of(const Value& value) { return static_cast<const NewTensor&>(value.as_opaque()); }

  std::shared_ptr<const Term> term;
  std::uint32_t port;
};

// One clause, or one item of it, for one row. Values are as the script gave them: their kinds are not checked yet.
struct Edit {
  enum class Kind : std::uint8_t {
    kReplace,        // `target` WITH `value`. Lists arrive as one edit for each pair.
    kInsertAfter,    // `value` AFTER `target`.
    kInsertBetween,  // `value` BETWEEN `target` AND `other`.
    kCreateInput,    // `value` is the NewTensor of a term of the kind kInput.
    kCreateOutput,   // `value` is the map of `(:Output {tensor: t})`.
    kSet,            // `target`.`property` = `value`.
    kSetInput,       // `target`.inputs[`other`] = `value`.
    kRemove,         // `target`.`property`.
    kRemoveLabel,    // `target`:`property`.
    kDelete,         // `target`. Lists arrive as one edit for each item.
    kWrap,           // The list `target` AS the function `function`.
  };

  Kind kind;
  Value target;
  Value value;
  Value other;
  std::string property;
  OpId function = OpId::kNone;
  const SourceSpan* span = nullptr;  // Lives as long as the statement.
};

struct RowEdits {
  std::vector<Edit> edits;  // In written order. As in Cypher, an edit of a null target is left out.
  // The vertices that the row's patterns matched, named or not, or after DISTINCT or an aggregate those that its
  // variables hold. Ascending.
  std::vector<VertexId> vertices;
  std::string skipped;  // Why the row is skipped already, if it is: an attribute turned out null.
};

}  // namespace onnxql
