// Lists the SiLUs of some models, and writes verified copies in which each is one operator.

#include <onnxql/onnxql.h>
#include <onnxql/rewrite.h>

#include <print>

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::println(stderr, "usage: fuse_silu SOURCE OUTPUT");
    return 2;
  }
  onnxql::Database database;
  database.add(argv[1]);

  const onnxql::Table found = database.query("MATCH m:Mul(x, Sigmoid(x)) RETURN m.model.name, m");
  for (const onnxql::List& row : found.rows) std::println("{}: {}", row[0].as_string(), to_text(row[1]));

  const onnxql::Script rule{"MATCH y = Mul(x, Sigmoid(x)) REPLACE y WITH com.microsoft.QuickGelu(x) {alpha: 1.0}"};
  const onnxql::RewriteOptions options{.destination = onnxql::Destination::at(argv[2]),
                                       .verify = onnxql::VerifyOptions()};
  onnxql::Observer silent;
  int status = 0;
  for (const onnxql::ModelReport& report : onnxql::rewrite(database, {&rule, 1}, options, silent)) {
    if (report.error) {
      std::println(stderr, "{}: {}", report.path, report.error->render());
      status = 1;
    } else if (report.changed) {
      std::println("{}: {} -> {} operators", report.output, report.operators_before, report.operators_after);
    }
  }
  return status;
} catch (const onnxql::Error& error) {
  std::println(stderr, "{}", error.render());
  return 2;
}
