// `.help`: the commands, and the language by example.

#include <algorithm>
#include <array>
#include <ranges>

#include "base/text.h"
#include "onnxql/syntax.h"
#include "shell/help.h"
#include "shell/interactive/dot_commands.h"
#include "shell/interactive/input_display.h"
#include "shell/layout.h"
#include "shell/rewrite_report.h"

namespace onnxql::shell {
namespace {

struct Topic {
  std::string_view names;  // The first is listed; the others lead here too.
  std::string_view text;
  std::string_view examples;
};

constexpr auto kTopics = std::to_array<Topic>({
    {"MATCH",
     "Finds subgraphs. A vertex is (name:Label {attribute: value}); an arrow runs from a producer to a reader.",
     "MATCH (c:Conv {group: 1})-->(a:Relu|Clip) RETURN c, a;\n"
     "MATCH (w:Const)-[:W]->(c:Conv) RETURN c.name, w.shape;\n"
     "MATCH (n:Op)-[t {rank: 4}]->(:Add) RETURN n, t.shape;"},
    {"calls patterns EVERY ORDERED UNORDERED",
     "A pattern may be written as calls. A repeated variable is one tensor, _ is anything, a number is a constant, ... "
     "stands for more inputs, and ? makes an input or operator optional. Add, Mul and the like match in any order.",
     "MATCH y = Mul(x, Sigmoid(x)) RETURN x, y;\n"
     "MATCH c:Conv(x, w, b?) RETURN c, b;\n"
     "MATCH y = Add?(MatMul(_, w:Const), _) RETURN y, w;\n"
     "MATCH Div(d = Sub(x, _), _), Pow(d, 2) RETURN x;\n"
     "MATCH y = (Div(x, 2) | Mul(x, 0.5)) RETURN y;"},
    {"CLOSED EXPOSING", "Matches only where nothing else reads the tensors inside the pattern: the test for fusing.",
     "MATCH CLOSED y = Mul(x, Sigmoid(x)) RETURN y;\n"
     "MATCH CLOSED y = Mul(x, s = Sigmoid(x)) EXPOSING s RETURN y;"},
    {"paths THROUGH shortestPath", "A starred arrow is a way of any length, or of a length in a range.",
     "MATCH (a:Conv)-[*1..3]->(b:Conv) RETURN a, b;\n"
     "MATCH (m:MatMul)-[* THROUGH Add|Div]->(e:Erf) RETURN m, e;\n"
     "MATCH p = shortestPath((:Input)-[*]->(:Output)) RETURN length(p);"},
    {"OPTIONAL", "OPTIONAL MATCH keeps a row that has no match, with nulls.",
     "MATCH (c:Conv) OPTIONAL MATCH (c)-->(r:Relu) RETURN c, r;"},
    {"WHERE EXISTS", "Keeps the rows that pass. An attribute reads as its value in effect, defaults included.",
     "MATCH (c:Conv) WHERE c.group > 1 OR c.strides <> [1, 1] RETURN c;\n"
     "MATCH (n:Op) WHERE n.name =~ '.*norm.*' RETURN n;\n"
     "MATCH (c:Conv) WHERE NOT EXISTS { (c)-->(:Relu) } RETURN c;"},
    {"RETURN DISTINCT count", "Chooses the columns. Beside an aggregate, the others form groups.",
     "MATCH (n:Op) RETURN n.op, count(*) AS uses;\n"
     "MATCH (w:Initializer) RETURN DISTINCT w.dtype;"},
    {"ORDER SKIP LIMIT", "ORDER BY sorts rows; SKIP and LIMIT take some.",
     "MATCH (w:Initializer) RETURN w, w.bytes ORDER BY w.bytes DESC LIMIT 5;"},
    {"WITH", "Like RETURN, but hands the rows to the next clause.",
     "MATCH (n:Op) WITH n.op AS op, count(*) AS uses WHERE uses > 2 RETURN op;"},
    {"UNWIND", "Gives a row for each item of a list.", "MATCH (c:Conv) UNWIND c.inputs AS t RETURN c.name, t;"},
    {"UNION", "Joins results with the same columns. UNION ALL keeps repeats.",
     "MATCH (n:Input) RETURN n UNION MATCH (n:Output) RETURN n;"},
    {"DEFINE YIELD", "Names a pattern, which then nests like an operator, until the shell ends.",
     "DEFINE silu(x) AS Mul(x, gate:Sigmoid(x));\n"
     "MATCH s:silu(Conv(x, ...)) RETURN s.gate;"},
    {"WHY", "Lists the nearest misses of a pattern, each with the first thing that did not fit.",
     "WHY MATCH Sigmoid(Conv(x, ...) {group: 4});"},
    {"EXPLAIN PROFILE", "EXPLAIN prints a statement's plan. PROFILE runs it, and adds rows and time for each step.",
     "EXPLAIN MATCH Mul(x, Sigmoid(x)) RETURN x;\n"
     "PROFILE MATCH Mul(x, Sigmoid(x)) RETURN x;"},
    {"REPLACE fold",
     "Every reader of a tensor reads a term instead. What is left unread goes. fold() computes a term of constants "
     "now.",
     "MATCH y = Identity(x) REPLACE y WITH x;\n"
     "MATCH y = Pow(x, 2) REPLACE y WITH Mul(x, x);\n"
     "MATCH y = Div(x, c:Const) WHERE c.dtype = 'float'\n"
     "REPLACE y WITH Mul(x, fold(Reciprocal(c)));"},
    {"INSERT AFTER BETWEEN", "Puts a term behind a tensor, for all its readers or for one.",
     "MATCH y = Sigmoid(_) INSERT Identity(y) AFTER y;\n"
     "MATCH n:Softmax(x) INSERT Clip(x, -50, 50) BETWEEN x AND n;"},
    {"CREATE", "Names new tensors for later clauses, or adds an input or output to the graph.",
     "MATCH y = Sqrt(x) CREATE m = Abs(x) REPLACE y WITH Sqrt(m);\n"
     "MATCH t = Erf(_) CREATE (:Output {tensor: t});"},
    {"SET", "Changes an attribute, an op type, a name, an input, a shape, a constant or the opset.",
     "MATCH (n:LeakyRelu) SET n.alpha = 0.2;\n"
     "MATCH (n:Erf) SET n.op = 'Tanh';\n"
     "MATCH (m:Model) SET m.metadata = {reviewed: 'yes'};"},
    {"REMOVE", "Drops an attribute, or freezes an initializer that callers could override.",
     "MATCH (n:LeakyRelu) REMOVE n.alpha;\n"
     "MATCH (w:Input:Initializer) REMOVE w:Input;"},
    {"DELETE", "Removes an output, or an operator or input that nothing reads.",
     "MATCH (o:Output {name: 'debug'}) DELETE o;"},
    {"WRAP", "Moves operators into a function of the model, and calls it.",
     "MATCH m:Mul(x, s:Sigmoid(x)) WRAP [s, m] AS local.Silu;"},
    {"REPEAT", "Runs statements until nothing changes.", "REPEAT { MATCH y = Relu(r = Relu(_)) REPLACE y WITH r; }"},
    {"RULE", "Names a statement in reports.", "RULE drop_identity AS MATCH y = Identity(x) REPLACE y WITH x;"},
    {"INCLUDE DEFAULT",
     "Runs a file, or a script that ships with onnxql. DEFAULT gives a parameter a value unless it has one.",
     "INCLUDE 'std:patterns';\n"
     "DEFAULT $least = 2; MATCH (c:Conv) WHERE c.group >= $least RETURN c;"},
    {"CHECK", "Each row is a finding. Put checks in a file, and run 'onnxql audit SOURCE -f FILE'.",
     "CHECK no_doubles ERROR 'The target has no float64' AS\n"
     "MATCH (n:Op)-[{dtype: 'double'}]->() RETURN DISTINCT n;"},
});

constexpr std::string_view kKeys =
    "Enter      runs a statement that ends with ; and else begins a line\n"
    "Alt-Enter  begins a line\n"
    "Tab        completes; again, tries each choice (Shift-Tab goes back)\n"
    "Up, Down   move through lines, and then through the history\n"
    "Ctrl-P, N  move through the history\n"
    "Ctrl-R     searches the history\n"
    "Ctrl-C     drops what is typed, or stops what is running\n"
    "Ctrl-D     leaves\n";

std::vector<std::string> names_of(const Topic& topic) {
  return std::views::split(topic.names, ' ') | std::ranges::to<std::vector<std::string>>();
}

std::string paragraph(std::string_view text, const Output& output) {
  constexpr std::size_t kWidest = 100;
  return join(wrapped(text, output.is_terminal() ? std::min(kWidest, output.width()) : kWidest), "\n") + '\n';
}

std::string overview(const Output& output) {
  std::vector<std::pair<std::string, std::string>> entries;
  for (const DotCommand& command : dot_commands())
    entries.emplace_back(concat(command.name, ' ', command.arguments), command.summary);
  std::vector<std::string> topics;
  for (const Topic& topic : kTopics) topics.push_back(ascii_lower(names_of(topic)[0]));
  return concat("Type a statement and end it with ;\n",
                indented(highlighted("MATCH (n:Op) RETURN n.op, count(*) AS uses ORDER BY uses DESC;", output)),
                "\nCommands:\n", two_columns(entries), '\n',
                paragraph("A PART is a row's number, or the tensors where a subgraph starts and ends.", output),
                paragraph(concat("Topics: ", join(topics, ", "), ", labels, properties, functions, keys"), output));
}

std::string command_text(const DotCommand& command) {
  std::string text = concat(command.name, ' ', command.arguments, '\n', command.summary, ".\n");
  if (!command.details.empty()) text += concat('\n', indented(command.details));
  if (command.name != ".verify") return text;
  VerifyOptions unused;
  bool unset = false;
  return concat(text, '\n', options_help(verify_options(unused, unset)));
}

std::string topic_text(const std::string& name, const Output& output) {
  const auto listed = [&](std::vector<std::string> words) {
    std::ranges::sort(words);
    return paragraph(join(words, ", "), output);
  };
  if (name == "keys") return std::string(kKeys);
  if (name == "labels")
    return paragraph("Besides each op type, such as Conv or com.microsoft.Gelu:", output) + listed(vocabulary().labels);
  if (name == "properties")
    return paragraph("Besides an operator's attributes, which .schema lists:", output) +
           listed(vocabulary().properties);
  if (name == "functions") return listed(vocabulary().functions);
  for (const Topic& topic : kTopics) {
    if (std::ranges::contains(names_of(topic), name, ascii_lower)) {
      return concat(paragraph(topic.text, output), '\n', indented(highlighted(topic.examples, output)));
    }
  }
  if (const DotCommand* command = find_dot_command(name)) return command_text(*command);
  const std::string nearest = suggest(name, help_topics());
  throw Error(Error::Stage::kUsage, concat("there is no help on ", in_quotes(name)), {},
              nearest.empty() ? ".help lists the topics" : nearest);
}

}  // namespace

void print_help(Session& session, const Arguments& arguments) {
  const std::vector<Word> words = arguments.take(0, 2);  // ORDER BY has two.
  Output& output = session.screen.output();
  output.write(words.empty() ? overview(output) : topic_text(ascii_lower(words[0].text), output));
}

std::vector<std::string> help_topics() {
  std::vector<std::string> topics = {"keys", "labels", "properties", "functions"};
  for (const Topic& topic : kTopics) topics.push_back(ascii_lower(names_of(topic)[0]));
  for (const DotCommand& command : dot_commands()) topics.emplace_back(command.name);
  return topics;
}

}  // namespace onnxql::shell
