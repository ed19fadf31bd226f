"use strict";
// Lays a small graph out in rows, and draws it. Nodes come after those that they read, unless they lie on a cycle.

const CHARACTER = 6.7, LINE = 14, PADDING = 8, GAP = 22, ROW_GAP = 40, LONGEST_LINE = 38;

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function shortened(line) {
  const characters = [...line];
  if (characters.length <= LONGEST_LINE) return line;
  return characters.slice(0, 12).join("") + "…" + characters.slice(13 - LONGEST_LINE).join("");
}

// An edge that skips rows gets a waypoint in each, so that it passes between the boxes.
function intoRows(boxes, edges) {
  const forward = edges.filter((edge) => edge.from < edge.to).sort((a, b) => a.to - b.to);
  for (const { from, to } of forward) boxes[to].row = Math.max(boxes[to].row, boxes[from].row + 1);
  boxes.forEach((box, index) => {
    const readers = forward.filter((edge) => edge.from === index).map((edge) => boxes[edge.to].row);
    if (box.row === 0 && readers.length) box.row = Math.min(...readers) - 1;
  });
  const rows = [];
  const place = (box) => ((rows[box.row] ??= []).push(box), box);
  boxes.forEach(place);
  for (const edge of edges) {
    edge.way = [boxes[edge.from]];
    for (let row = edge.way[0].row + 1; row < boxes[edge.to].row; row++) {
      edge.way.push(place({ row, width: 0, above: [], below: [] }));
    }
    edge.way.push(boxes[edge.to]);
    if (edge.from >= edge.to) continue;
    for (let step = 1; step < edge.way.length; step++) {
      edge.way[step].above.push(edge.way[step - 1]);
      edge.way[step - 1].below.push(edge.way[step]);
    }
  }
  return rows.filter(Boolean);
}

// Puts each box of a row as near to the mean of its neighbours as the others allow.
function align(row, side) {
  const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / numbers.length;
  for (const box of row) box.wish = box[side].length ? mean(box[side].map((other) => other.x)) : box.x ?? 0;
  row.sort((a, b) => a.wish - b.wish);
  let edge = -Infinity;
  for (const box of row) {
    box.x = Math.max(box.wish, edge + box.width / 2);
    edge = box.x + box.width / 2 + GAP;
  }
  const drift = mean(row.map((box) => box.x - box.wish));
  for (const box of row) box.x -= drift;
}

function layOut(boxes, edges) {
  const rows = intoRows(boxes, edges);
  for (const side of ["above", "below", "above"]) {
    for (const row of side === "above" ? rows : [...rows].reverse()) align(row, side);
  }
  let top = 0;
  for (const row of rows) {
    const height = Math.max(...row.map((box) => box.height ?? 0));
    for (const box of row) Object.assign(box, { top, height: box.height ?? height, foot: top + height });
    top += height + ROW_GAP;
  }
  return rows.flat();
}

function wayPath({ way, from, to }) {
  const [first, last] = [way[0], way.at(-1)];
  if (from >= to) {
    const [start, end] = [first.x + first.width / 2, last.x + last.width / 2];
    const bend = Math.max(start, end) + 40;
    return `M${start} ${first.top + first.height - 6}C${bend} ${first.foot} ${bend} ${last.top} ${end} ${last.top + 6}`;
  }
  let path = `M${first.x} ${first.top + first.height}`;
  for (let step = 1; step < way.length; step++) {
    const [a, b] = [way[step - 1], way[step]];
    const middle = (a.foot + b.top) / 2;
    path += `V${a.foot}C${a.x} ${middle} ${b.x} ${middle} ${b.x} ${b.top}`;
  }
  return path;
}

function drawBox({ x, top, width, height, node, lines }) {
  const texts = lines.map((line, index) =>
    svgElement("text", { x, y: top + LINE * (index + 1), class: index ? "" : "title" }, line));
  return svgElement("g", { class: node.kind + (node.matched ? " matched" : "") },
    svgElement("title", {}, node.lines.join("\n")),
    svgElement("rect", { x: x - width / 2, y: top, width, height, rx: 6 }), ...texts);
}

// nodes: {kind, matched, lines}; edges: {from, to, type, matched}.
function drawPicture(nodes, edges) {
  const boxes = nodes.map((node, index) => {
    const lines = node.lines.map(shortened);
    const type = shortened(edges.find((edge) => edge.from === index)?.type ?? "");
    const width = Math.max(...lines.map((line) => line.length)) * CHARACTER + 2 * PADDING;
    return { node, lines, type, width, height: lines.length * LINE + PADDING, row: 0, above: [], below: [] };
  });
  const placed = layOut(boxes, edges);
  const left = Math.min(...placed.map((box) => box.x - box.width / 2)) - PADDING;
  const right = Math.max(...placed.map((box) => box.x + Math.max(box.width / 2 + 32, (box.type?.length ?? 0) * CHARACTER)));
  const [width, height] = [right - left + PADDING, Math.max(...placed.map((box) => box.foot)) + ROW_GAP / 2];
  return svgElement("svg",
    { class: "picture", role: "img", viewBox: `${left} -2 ${width} ${height}`, style: `width: clamp(${width * 0.7}px, 100%, ${width}px)` },
    ...edges.map((edge) => svgElement("path", { d: wayPath(edge), class: edge.matched ? "matched" : "" })),
    ...boxes.map(drawBox),
    ...boxes.map((box) => svgElement("text", { x: box.x + 6, y: box.top + box.height + 12 }, box.type)));
}
