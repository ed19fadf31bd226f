// onnxql._native: the public headers, call for call. _native.pyi describes it.

#include <nanobind/stl/shared_ptr.h>

#include <cmath>

#include "onnxql/audit.h"
#include "onnxql/catalog.h"
#include "onnxql/diff.h"
#include "onnxql/elements.h"
#include "onnxql/picture.h"
#include "python/session.h"
#include "python/table.h"

namespace onnxql::python {
namespace {

using namespace nb::literals;

using Scripts = std::span<const Script>;

// The whole of a call that returns an onnxql.Result.
template <class Work>
nb::object answer(Session& session, nb::handle given, const Work& work) {
  Call call(given);
  return call.finish(session.run(call, [&](Observer& observer, Rows& rows) { work(call.scripts(), observer, rows); }));
}

std::optional<std::string> optional_text(nb::handle object) {
  return object.is_none() ? std::nullopt : std::optional(text_of(object));
}

std::vector<std::int64_t> integers_of(nb::handle objects) {
  std::vector<std::int64_t> integers;
  for (const nb::handle object : objects) integers.push_back(nb::cast<std::int64_t>(object));
  return integers;
}

nb::dict entries(const nb::object& mapping) { return nb::borrow<nb::dict>(nb::builtins()["dict"](mapping)); }

// Of (dtype, shape, bytes or a list of strings).
InputTensor tensor_of(nb::handle object) {
  const std::string name = text_of(object[0]);
  const auto dtype = data_type_named(name);
  if (!dtype) throw Error(Error::Stage::kUsage, "ONNX has no element type " + name);
  if (dtype == DataType::kString)
    return {.dtype = *dtype, .shape = integers_of(object[1]), .strings = texts_of(object[2])};
  return {.dtype = *dtype, .shape = integers_of(object[1]), .bytes = text_of(object[2])};
}

// Of an onnxql.Verify.
VerifyOptions verify_options_of(nb::handle verify) {
  VerifyOptions options{.outputs_only = nb::cast<bool>(verify.attr("outputs_only")),
                        .seed = nb::cast<std::uint64_t>(verify.attr("seed"))};
  if (!verify.attr("tolerance").is_none()) options.tolerance = nb::cast<double>(verify.attr("tolerance"));
  for (const auto [name, size] : entries(verify.attr("dims")))
    options.dimensions[text_of(name)] = nb::cast<std::int64_t>(size);
  for (const auto [name, shape] : entries(verify.attr("shapes"))) options.shapes[text_of(name)] = integers_of(shape);
  for (const auto [name, range] : entries(verify.attr("ranges")))
    options.ranges[text_of(name)] = {nb::cast<double>(range[0]), nb::cast<double>(range[1])};
  for (const auto [name, tensor] : entries(verify.attr("_tensors")()))
    options.inputs[text_of(name)] = tensor_of(tensor);
  return options;
}

void make_options(Options* place, int threads, double seconds, std::uint64_t memory_bytes, bool keep_models) {
  std::construct_at(place, Options{.threads = threads,
                                   .timeout = std::chrono::milliseconds(std::llround(std::ceil(seconds * 1000))),
                                   .memory_bytes = memory_bytes,
                                   .keep_models = keep_models});
}

void make_destination(Destination* place, nb::handle output, bool in_place, Weights weights) {
  Destination destination;
  if (in_place) destination = Destination::in_place();
  if (!output.is_none()) destination = Destination::at(text_of(output));
  destination.weights = weights;
  std::construct_at(place, std::move(destination));
}

void add_reports(Rows& rows, std::span<const ModelReport> reports) {
  rows.reset(ModelReport().to_value().as_map(), nullptr);
  for (const ModelReport& report : reports) rows.add(report.to_value().as_map());
}

nb::object rewrite_files(Session& session, nb::handle call, const Destination& destination, nb::handle verify) {
  RewriteOptions options{.destination = destination};
  if (!verify.is_none()) options.verify = verify_options_of(verify);
  return answer(session, call, [&](Scripts scripts, Observer& observer, Rows& rows) {
    if (destination.kind != Destination::Kind::kNowhere) session.outdate_pieces();
    session.attend([&] { add_reports(rows, rewrite(session.database(), scripts, options, observer)); });
  });
}

// `report_path` is a pathlib.Path.
nb::object audit_models(Session& session, nb::handle given, nb::handle select, nb::handle ignore,
                        nb::handle baseline_path, nb::handle new_baseline_path, nb::handle report_path,
                        nb::handle report_format) {
  Call call(given);
  AuditOptions options{.scripts = call.scripts(), .select = texts_of(select), .ignore = texts_of(ignore)};
  std::optional<Baseline> known;
  std::optional<Baseline> accepted;
  if (!baseline_path.is_none()) known = Baseline::read(text_of(baseline_path));
  if (!new_baseline_path.is_none()) accepted.emplace(text_of(new_baseline_path));
  const auto format = optional_text(report_format);
  std::string report;
  Rows findings = session.run(call, [&](Observer& observer, Rows& rows) {
    Database& database = session.database();
    if (format == "html") options.prepare_html(database.size());
    const auto sink = [&](std::string_view text) { report += text; };
    const auto writer = format ? ReportWriter::make(*format, checks_of(database, options), sink) : nullptr;
    rows.reset(Finding().to_value("").as_map(), session.origin());
    audit(database, options, observer, [&](ModelAudit model) {
      if (accepted) accepted->add(model);
      if (known) known->filter(model);
      if (writer) writer->add(model);
      for (const Finding& finding : model.findings) rows.add(finding.to_value(model.path).as_map());
    });
    if (writer) writer->finish();
    if (accepted) accepted->save();
  });
  if (format) call.attempt([&] { report_path.attr("write_bytes")(to_bytes(report)); });
  return call.finish(std::move(findings));
}

nb::tuple index_models(Session& session, nb::handle given, nb::handle paths, nb::handle catalog_path, bool only) {
  const std::vector<std::string> sources = texts_of(paths);
  const std::string catalog = text_of(catalog_path);
  IndexSummary summary;
  Call call(given);
  session.run(call, [&](Observer& observer, Rows& /*rows*/) {
    session.attend([&] { summary = index(sources, catalog, {.only = only}, session.database().options(), observer); });
  });
  call.finish();
  return nb::make_tuple(summary.added, summary.changed, summary.unchanged, summary.removed, summary.failed);
}

// Of the first model of each. `after` is for this call alone.
nb::object diff_models(Session& before, nb::handle call, Session& after, bool weights) {
  return answer(before, call, [&](Scripts /*none*/, Observer& /*observer*/, Rows& rows) {
    rows.reset(Diff{.entries = {{}}}.to_value().as_map().find("differences")->as_list()[0].as_map(), before.origin());
    rows.set_origin("after", after.origin());
    const Value found = diff(before.database(), 0, after.database(), 0, {.weights = weights}).to_value();
    for (const Value& entry : found.as_map().find("differences")->as_list()) rows.add(entry.as_map());
  });
}

nb::bytes work_on_task(Session& session, nb::handle given, nb::handle task_bytes, nb::handle notes) {
  const std::string task = text_of(task_bytes);
  const auto keep_note = [&](std::string_view note) {
    const nb::gil_scoped_acquire gil;
    notes.attr("keep")(to_bytes(note));
  };
  const auto earlier_notes = [&] {
    const nb::gil_scoped_acquire gil;
    return texts_of(notes.attr("earlier")());
  };
  std::string result;
  Call call(given);
  session.run(call, [&](Observer& /*observer*/, Rows& /*rows*/) {
    result = run_task(task, {session.functions(), keep_note, earlier_notes, &session.cancelled()});
  });
  call.finish();
  return to_bytes(result);
}

void bind_edits(nb::class_<Session>& sessions) {
  sessions
      .def("edit",
           [](Session& session, nb::handle call) {
             return answer(session, call, [&](Scripts scripts, Observer& observer, Rows& rows) {
               if (scripts.size() != 1) throw Error(Error::Stage::kUsage, "edit takes one script at a time");
               session.outdate_pieces();
               add_reports(rows, session.workspace().run(scripts[0], observer));
             });
           })
      .def("undo",
           [](Session& session) {
             bool undone = false;
             session.use([&] {
               session.outdate_pieces();
               undone = session.workspace().undo().has_value();
             });
             return undone;
           })
      .def("verify",
           [](Session& session, nb::handle call, nb::handle verify) {
             const VerifyOptions options = verify_options_of(verify);
             return answer(session, call, [&](Scripts /*none*/, Observer& observer, Rows& rows) {
               add_reports(rows, session.workspace().verify(options, observer));
             });
           })
      .def("save",
           [](Session& session, nb::handle call, const Destination& destination) {
             return answer(session, call, [&](Scripts /*none*/, Observer& observer, Rows& rows) {
               session.outdate_pieces();
               session.attend([&] { add_reports(rows, session.workspace().save(destination, observer)); });
             });
           })
      .def("serialized", [](Session& session, std::size_t model, Weights weights) {
        std::string bytes;
        session.use([&] { bytes = session.workspace().serialized(model, weights); });
        return to_bytes(bytes);
      });
}

void bind_sessions(nb::module_& module) {
  nb::enum_<Weights>(module, "Weights")
      .value("keep", Weights::kKeep)
      .value("embed", Weights::kEmbed)
      .value("external", Weights::kExternal);
  nb::class_<Options>(module, "Options").def("__init__", make_options);
  nb::class_<Destination>(module, "Destination")
      .def("__init__", make_destination, "output"_a.none(), "in_place"_a, "weights"_a);
  nb::class_<Session> sessions(module, "Session");
  sessions.def(nb::new_([] { return std::make_shared<Session>(); }))
      .def("add",
           [](Session& session, const Options& options, nb::handle source) {
             session.use(options, [&, path = text_of(source)] { session.database().add(path); });
           })
      .def("add_bytes",
           [](Session& session, nb::handle name, const nb::bytes& bytes) {
             const std::string_view view(bytes.c_str(), bytes.size());
             session.use([&, path = text_of(name)] { session.database().add_bytes(path, std::string(view)); });
           })
      .def("size",
           [](Session& session) {
             std::size_t size = 0;
             session.use([&] { size = session.database().size(); });
             return size;
           })
      .def("paths",
           [](Session& session) {
             List paths;
             session.use([&, &database = session.database()] {
               for (std::size_t model = 0; model < database.size(); ++model)
                 paths.push_back(Value::string(database.path(model)));
             });
             return to_python(Value::list(std::move(paths)), nullptr);
           })
      .def("interrupt", &Session::interrupt)
      .def("query",
           [](Session& session, nb::handle call) {
             return answer(session, call, [&](Scripts scripts, Observer& observer, Rows& /*rows*/) {
               for (const Script& script : scripts) session.database().query(script, observer);
             });
           })
      .def("rewrite", rewrite_files, "call"_a, "destination"_a, "verify"_a.none())
      .def("audit", audit_models, "call"_a, "select"_a, "ignore"_a, "baseline"_a.none(), "new_baseline"_a.none(),
           "report"_a.none(), "report_format"_a.none())
      .def("index", index_models)
      .def("diff", diff_models)
      .def("run_task", work_on_task);
  bind_edits(sessions);
}

void consult(const std::shared_ptr<const Origin>& origin, const std::function<void(Database&)>& use) {
  if (!origin) throw Error(Error::Stage::kUsage, "this belongs to no single database");
  origin->consult(use);
}

// As `tensor_of` takes it, or None.
nb::object read_elements(const Handle& handle) {
  std::optional<InputTensor> tensor;
  consult(handle.origin, [&](Database& database) { tensor = elements_of(database, handle.description); });
  if (!tensor) return nb::none();
  nb::list shape;
  for (const std::int64_t size : tensor->shape) shape.append(size);
  nb::list strings;
  for (const std::string& text : tensor->strings) strings.append(to_str(text));
  return nb::make_tuple(to_str(name_of(tensor->dtype)), shape,
                        tensor->dtype == DataType::kString ? nb::object(strings) : to_bytes(tensor->bytes));
}

// Equal for one piece of one database.
nb::tuple identity_of(const Handle& handle) {
  const Value& subject = handle.description.as_map().subject;
  return nb::make_tuple(reinterpret_cast<std::uintptr_t>(handle.origin ? handle.origin->session.get() : nullptr),
                        static_cast<int>(subject.kind()), subject.model(), subject.id(), subject.slot());
}

void bind_results(nb::module_& module) {
  nb::class_<Handle>(module, "Handle")
      .def("text", [](const Handle& handle) { return to_str(printable(to_text(handle.description))); })
      .def("fields", [](const Handle& handle) { return to_dict(handle.description.as_map(), handle.origin); })
      .def("property",
           [](const Handle& handle, nb::handle name) {
             Value value;
             consult(handle.origin, [&, key = text_of(name)](Database& database) {
               value = database.property(handle.description, key);
             });
             return to_python(value, handle.origin);
           })
      .def("elements", read_elements)
      .def("identity", identity_of);
  nb::class_<Picture>(module, "Picture")
      .def("__len__", [](const Picture& picture) { return picture.nodes.size(); })
      .def("text", [](const Picture& picture) { return to_str(to_text(picture)); })
      .def("dot", [](const Picture& picture) { return to_str(to_dot(picture)); })
      .def("svg",
           [](const Picture& picture) {
             const auto draw = [&] {
               const nb::gil_scoped_release released;
               return to_svg(picture);
             };
             return to_str(draw());
           })
      .def("save", [](const Picture& picture, nb::handle path) {
        const std::string target = text_of(path);
        const nb::gil_scoped_release released;
        save_picture(picture, target);
      });
  nb::class_<Rows>(module, "Rows")
      .def("__len__", &Rows::size)
      .def("names", &Rows::names)
      .def("tuples", &Rows::tuples)
      .def("texts", &Rows::texts)
      .def("objects", &Rows::objects)
      .def("json", &Rows::json)
      .def("numbers", &Rows::numbers)
      .def("picture", [](const Rows& rows, std::size_t begin, std::size_t end, int neighbours) {
        Picture picture;
        consult(rows.origin(), [&](Database& database) {
          picture = picture_of(database, rows.slice(begin, end), {.neighbours = neighbours});
        });
        return picture;
      });
}

void raise_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    to_python_error(error).restore();
  }
}

void bind(nb::module_& module) {
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raise_error);
  module.attr("version") = to_str(version());
  module.def("shipped_scripts", [] {
    nb::dict texts;
    for (const std::string& name : shipped_scripts()) texts[to_str(name)] = to_str(read_script(name).text);
    return texts;
  });
  module.def("display_width", [](nb::handle text) { return display_width(text_of(text)); });
  bind_results(module);
  bind_table(module);
  bind_sessions(module);
}

}  // namespace
}  // namespace onnxql::python

NB_MODULE(_native, module) { onnxql::python::bind(module); }
