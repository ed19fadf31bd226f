// Shows the data that html_report.cpp wrote. Names from models only ever become text nodes.

const PAGE = 100, MOST_FAILURES = 500, MOST_OPERATORS = 100;
const SEVERITIES = ["error", "warning", "note"];
const NODE_KINDS = ["operator", "port", "weight", "ellipsis"];

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const commas = (number) => number.toLocaleString("en-US");
const plural = (count, noun) => (count === 1 ? noun : noun + "s");
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const gravity = (check) => SEVERITIES.indexOf(check.severity);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const findings = [], failures = [], opsets = new Map();
for (const check of data.checks) check.count = 0;
for (const [path, opset, problems, groups] of data.models) {
  if (opset) opsets.set(opset, (opsets.get(opset) ?? 0) + 1);
  if (problems.length) failures.push(`${path}: ${problems.join("; ")}`);
  for (const [index, count, listed] of groups) {
    const check = data.checks[index];
    check.count += count;
    for (const [graph, evidence, picture] of listed) {
      const unlisted = count - listed.length;
      findings.push({ path, check, graph: data.texts[graph], evidence: data.texts[evidence], picture, unlisted });
    }
  }
}
findings.sort((a, b) => gravity(a.check) - gravity(b.check));
const tripped = data.checks.filter((check) => check.count).sort((a, b) => gravity(a) - gravity(b) || b.count - a.count);

function drawChart(id, bars) {
  const largest = Math.max(...bars.map((bar) => bar.count));
  for (const { label, count, tone = "", onclick } of bars) {
    const fill = element("i", {});
    fill.style.width = `${(100 * count) / largest}%`;
    byId(id).append(element(onclick ? "button" : "div", { className: `bar ${tone}`, title: label, onclick },
      element("span", {}, label), fill, element("span", {}, commas(count))));
  }
}

function drawSummary() {
  const total = (count, noun, className = "") =>
    element("span", { className: count ? className : "" }, element("b", {}, commas(count)), plural(count, noun));
  byId("totals").append(
    total(data.models.length, "model"),
    total(sum(data.operators.map(([, count]) => count)), "operator"),
    ...SEVERITIES.map((severity) =>
      total(sum(tripped.filter((check) => check.severity === severity).map((check) => check.count)), severity, severity)));
  if (failures.length) byId("totals").append(total(failures.length, "failed model", "error"));

  const choose = (check) => {
    byId("filter").reset();
    byId("check").value = check.name;
    applyFilter();
    byId("filter").scrollIntoView();
  };
  drawChart("by-check", tripped.map((check) =>
    ({ label: check.name, count: check.count, tone: check.severity, onclick: () => choose(check) })));
  const passed = data.checks.filter((check) => !check.count).map((check) => check.name);
  if (passed.length) byId("passed").append(`No findings: ${passed.join(", ")}`);
  drawChart("by-operator",
    data.operators.sort((a, b) => b[1] - a[1]).slice(0, MOST_OPERATORS).map(([label, count]) => ({ label, count })));
  drawChart("by-opset", [...opsets].sort((a, b) => a[0] - b[0]).map(([opset, count]) => ({ label: `opset ${opset}`, count })));

  const shown = failures.slice(0, MOST_FAILURES);
  if (failures.length > shown.length) shown.push(`and ${commas(failures.length - shown.length)} more`);
  byId("failures").hidden = !failures.length;
  byId("failures").lastChild.append(...shown.map((line) => element("li", {}, line)));
  byId("version").append(`onnxql ${data.version}`);
}

function pictureOf(finding) {
  const [nodes, edges, cut] = data.pictures[finding.picture];
  if (!nodes.length) return [];
  const drawing = drawPicture(
    nodes.map((index) => {
      const [kind, matched, ...texts] = data.nodes[index];
      const [title, name, group, ...notes] = texts.map((text) => data.texts[text]);
      const lines = [title || "?", ...[name, ...notes, group && `in ${group}`].filter(Boolean)];
      return { kind: NODE_KINDS[kind], matched, lines };
    }),
    edges.map(([from, to, type, matched]) => ({ from, to, type: data.texts[type], matched })));
  return cut ? [drawing, element("p", { className: "faint" }, "Only the first part is drawn.")] : [drawing];
}

function drawDetail(finding, row) {
  const { check, path, graph, evidence, unlisted } = finding;
  byId("findings").querySelector("[aria-current]")?.removeAttribute("aria-current");
  row.setAttribute("aria-current", "true");
  const more = `This model has ${commas(unlisted)} more of this check, which the other formats list.`;
  byId("detail").replaceChildren(
    element("h3", {}, check.message),
    element("p", {}, path, element("span", { className: "faint" }, graph && ` · ${graph}`)),
    element("pre", {}, evidence),
    element("p", { className: "faint" }, unlisted ? more : ""),
    element("details", {}, element("summary", {}, `About ${check.name}`),
      element("p", {}, check.explanation), element("pre", {}, check.source)),
    ...pictureOf(finding));
}

let matching = findings, first = 0;

function drawPage(start) {
  first = start;
  const rows = matching.slice(first, first + PAGE).map((finding) => {
    const { check, path, evidence } = finding;
    const row = element("button", { className: `finding ${check.severity}`, onclick: () => drawDetail(finding, row) },
      element("span", { className: "badge" }, check.severity), element("span", {}, element("b", {}, check.name)),
      element("span", { title: path }, path.slice(path.lastIndexOf("/") + 1)),
      element("span", { className: "evidence" }, evidence));
    return row;
  });
  byId("findings").replaceChildren(...rows);
  byId("findings").scrollTop = 0;
  byId("detail").replaceChildren();
  rows[0]?.click();
  const partial = findings.length < sum(tripped.map((check) => check.count));
  byId("count").textContent = !rows.length ? "No findings"
    : `${commas(first + 1)}–${commas(first + rows.length)} of ${commas(matching.length)}${partial ? " listed" : ""}`;
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE >= matching.length;
}

function applyFilter() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const [severity, name] = [byId("severity").value, byId("check").value];
  const textOf = (finding) =>
    (finding.text ??= [finding.path, finding.graph, finding.evidence, finding.check.name].join("\n").toLowerCase());
  matching = findings.filter((finding) =>
    (!severity || finding.check.severity === severity) && (!name || finding.check.name === name) &&
    words.every((word) => textOf(finding).includes(word)));
  drawPage(0);
}

byId("severity").append(...SEVERITIES.map((severity) => new Option(severity, severity)));
byId("check").append(...tripped.map((check) => new Option(check.name, check.name)));
byId("filter").oninput = applyFilter;
byId("filter").onsubmit = (event) => event.preventDefault();
byId("previous").onclick = () => drawPage(first - PAGE);
byId("next").onclick = () => drawPage(first + PAGE);
byId("findings").onkeydown = (event) => {
  const row = { ArrowDown: event.target.nextSibling, ArrowUp: event.target.previousSibling }[event.key];
  if (!row) return;
  event.preventDefault();
  row.focus();
  row.click();
};
drawSummary();
applyFilter();
