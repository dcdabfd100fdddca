import {
  $, NUCLEAR, ask, askLatest, bar, channelKey, chosenSample, disc, drawTissue, element, label, listSamples, number,
  onChosen, pen, percent, quiet, showDone,
} from "./phenotype_page.js";

const TINTS = ["#00e676", "#ff3dd8", "#ffd600", "#00e5ff", "#ff5722"];
const GREY = "#5b6675";
const TABLE_ROWS = 100;
const BINS = 48;
const LISTS = ["marker", "x", "y"];

let state, view, plot, opening;
let waiting = 0;
let queue = Promise.resolve();
let seekingBright = true;
let selection = null;
const channels = new Map();
const skips = new Map();
const layouts = {};
const [askView, askPlot] = [askLatest("show"), askLatest("plot")];
const colourOf = (name) => state.classes.find((known) => known.name === name)?.colour ?? GREY;
const callColour = (call) => state.classes[call]?.colour ?? GREY;
const isSelected = (cell) => !selection || selection.has(cell);

// Work runs in turn, and the page is busy until all of it is on screen.
function inTurn(work) {
  document.body.ariaBusy = ++waiting > 0;
  const done = queue.then(work).finally(() => (document.body.ariaBusy = --waiting > 0));
  queue = done.catch(() => {});
  return done.then();
}

// An answer counts only for a cell that was seen: not while the page is busy, nor as the second half of a double click.
const ifSeen = (act) => (event) => waiting || event.detail > 1 || act();

const remember = () => ask("remember", { channels: [...channels], ...Object.fromEntries(LISTS.map((id) => [id, $(id).value])) });

async function look(cell) {
  const reply = await askView({ cell, markers: [...channels.keys()], zoom: 2 ** $("zoom").value });
  if (!reply) return;
  view = { ...reply, looks: reply.markers.map((marker) => channels.get(marker) ?? { tint: GREY, stops: 0 }) };
  drawCell();
  drawQuestion();
}

async function replot() {
  const reply = await askPlot({ cell: view.cell, x: $("x").value, y: $("y").value });
  if (!reply) return;
  if (reply.sample !== plot?.sample) selection = null;
  plot = reply;
  drawViews();
}

async function visit(cell) {
  await look(cell);
  replot();
}

const go = (cell) => inTurn(() => visit(cell));

// An unanswered cell that is bright or dim for the chosen marker, and another at each call.
async function example(bright) {
  const [marker, key] = [$("marker").value, `${bright} ${$("marker").value}`];
  skips.set(key, (skips.get(key) ?? -1) + 1);
  seekingBright = bright;
  return (await ask("find", { marker, bright, skip: skips.get(key) })).cell;
}

// `next` names the cell to show afterwards.
const change = (action, given, next = () => view.cell) => inTurn(async () => {
  state = await ask(action, given);
  drawLearning();
  await visit(await next());
});

// Before the model can ask, a first example is followed by its opposite, and "not sure" by another like it.
const answer = (name) => change("answer", { cell: view.cell, name },
  () => state.query ?? example(name === null ? seekingBright : !seekingBright));

function rename(old) {
  const name = prompt(`A new name for ${old}:`, old);
  if (name) change("rename_class", { old, name });
}

function remove(name, answers) {
  if (!answers || confirm(`Remove ${name}? Its ${answers} answers become "not sure".`)) change("remove_class", { name });
}

function showChannel(marker) {
  if (channels.has(marker)) return;
  const stains = [...channels.keys()].filter((shown) => shown !== state.nuclear);
  if (marker !== state.nuclear && stains.length === TINTS.length) channels.delete(stains[0]);
  const free = TINTS.find((tint) => ![...channels.values()].some((look) => look.tint === tint));
  channels.set(marker, { tint: marker === state.nuclear ? NUCLEAR : free, stops: 0 });
}

async function channelsChanged() {
  $("channels").replaceChildren(...[...channels].map(([marker, look]) =>
    channelKey(marker, look, { oninput: drawCell, onchange: () => inTurn(remember) }, () => switchChannel(marker))));
  await remember();
}

const switchChannel = (marker) => inTurn(async () => {
  if (!channels.delete(marker)) showChannel(marker);
  await channelsChanged();
  await look(view.cell);
});

const find = (bright) => inTurn(async () => {
  // The channel that an untaught page opens with was arbitrary.
  if (!state.answers && channels.size <= 2) channels.delete(opening);
  opening = null;
  showChannel(($("x").value = $("marker").value));
  await channelsChanged();
  await visit(await example(bright));
});

function drawCell() {
  const context = drawTissue($("tissue"), view, view.looks);
  const points = (view.places ?? []).map((place) => place.map((share) => share * context.width));
  layouts.tissue = { cells: view.around, points };
  context.lineWidth = 1;
  const covers = (row) => !view.image && Math.hypot(...view.places[row].map((share) => share - 0.5)) < 1.3 * view.radius;
  points.forEach(([x, y], row) => {
    const [cell, call] = [view.around[row], view.calls[row]];
    if (selection?.has(cell)) disc(context, x, y, 7, null, "#6cb6ff");
    // The model's opinion of the cell in question would sway the answer.
    if ($("dots").checked && call >= 0 && cell !== view.cell && !covers(row)) {
      disc(context, x, y, points.length > 600 ? 2 : 3.5, callColour(call), "#000");
    }
  });
  const shown = (n) => channels.has(state.markers[n]);
  const order = [...state.markers.keys()].sort((a, b) => shown(b) - shown(a) || view.levels[b] - view.levels[a]);
  $("profile").replaceChildren(...order.map((n) => {
    const marker = state.markers[n];
    const tint = channels.get(marker)?.tint ?? "#98a3b3";
    return bar(marker, view.levels[n], tint, number(view.values[n]), () => switchChannel(marker));
  }));
}

function drawQuestion() {
  const given = state.classes[view.answered[view.around.indexOf(view.cell)]];
  const asked = view.cell === state.query;
  $("question").textContent =
    state.classes.length < 2 ? "Name at least two cell types"
    : given ? `You called this ${given.name}` : "Which type is this cell?";
  $("identity").textContent = `Cell ${view.id} of sample ${view.sample}${asked ? " · picked by the model" : ""}`;
  $("identity").dataset.cell = view.cell;
  $("back").disabled = asked || state.query === null;
}

function drawLearning() {
  $("tally").textContent = `${state.answers} answer${state.answers === 1 ? "" : "s"} saved`;
  $("undo").disabled = !state.answers;
  $("adding").hidden = state.classes.length > 1 && state.classes.some(({ name }) => name.startsWith("not "));
  $("finish").disabled = !state.trained;
  $("classes").replaceChildren(...state.classes.map(({ name, key, colour, answers, share }) => element("div", {},
    element("button", { className: "type", id: key ? `key${key}` : "", style: { "--colour": colour }, onclick: ifSeen(() => answer(name)) },
      key ? element("kbd", {}, key) : "", name,
      quiet(`${answers} labelled${share === null ? "" : ` · ${percent(share)}`}`)),
    element("button", { title: `Rename ${name}`, onclick: () => rename(name) }, "✎"),
    element("button", { title: `Remove ${name}`, onclick: ifSeen(() => remove(name, answers)) }, "×"))));
  const lacking = state.classes.filter(({ answers }) => !answers).map(({ name }) => name);
  $("advice").textContent = lacking.length
    ? `Still needs a first example: ${lacking.join(", ")}. Pick a marker that tells it apart.`
    : "Press again for another cell.";

  const top = state.heaviest[0]?.weight;
  $("heaviest").replaceChildren(...state.heaviest.map(({ feature, weight, speaks_for, speaks_against }) => {
    const marker = [feature, feature.replace(/ \w+$/, "")].find((name) => state.markers.includes(name));
    const verdict = speaks_for || (speaks_against && `not ${speaks_against}`);
    return bar(feature, weight / top, colourOf(speaks_for), verdict, marker && (() => switchChannel(marker)));
  }));
  if (!top) $("heaviest").append(quiet("They appear once two types have an example."));

  const { queries, calm, moved, reached, needs: [fewest, steps], look_back } = state.convergence;
  const meter = (name, share, text) => bar(name, share, share >= 1 ? "#3fb950" : "#6cb6ff", text);
  $("convergence").replaceChildren(
    meter("Questions", queries / fewest, queries < fewest ? `${queries} of ${fewest}` : `${queries}`),
    meter("Gain is level", calm / steps, `${calm} of ${steps}`),
    meter(`Calls kept, last ${look_back}`, moved === null ? 0 : 1 - moved, moved === null ? "not yet" : percent(1 - moved)),
  );
  $("verdict").textContent = `The published stopping rule is ${reached ? "met" : "not met"}. `
    + "It tends to stop early: go on to about 50 answers a type, or until the calls hold still.";
  $("recent").replaceChildren(...state.recent.toReversed().map(([cell, name, id]) =>
    element("button", { className: "chip", title: name, style: { "--colour": colourOf(name) }, onclick: () => go(cell) }, id)));
}

// Maps `values` onto pixels from `start` to `end`.
function axis(values, start, end, span) {
  const known = values.filter((value) => value !== null);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const width = span ?? (high - low || 1);
  return { low, high, at: (value) => start + ((value - (low + high) / 2) / width + 0.5) * (end - start) };
}

const levels = (n) => plot.values[n].map((v) => (v === null ? null : Math.asinh(v / plot.cofactors[n])));
const unlevel = (level, n) => number(Math.sinh(level) * plot.cofactors[n]);

function across(context, scale) {
  label(context, unlevel(scale.low, 0), 8, context.height - 4);
  label(context, plot.markers[0], context.width / 2, context.height - 4, "center", "#e6edf3");
  label(context, unlevel(scale.high, 0), context.width - 8, context.height - 4, "right");
}

function drawPoints(name, context, xs, ys, x, y) {
  const points = xs.map((value, row) => (value === null || ys[row] === null ? null : [x.at(value), y.at(ys[row])]));
  layouts[name] = { cells: plot.cells, points };
  const radius = Math.min(Math.max(50 / Math.sqrt(points.length), 1), 3);
  const rarity = (row) => -(state.classes[plot.calls[row]]?.share ?? 1);
  for (const row of [...points.keys()].filter((n) => points[n]).sort((a, b) => rarity(a) - rarity(b))) {
    context.globalAlpha = isSelected(plot.cells[row]) ? 0.85 : 0.1;
    disc(context, ...points[row], radius, callColour(plot.calls[row]));
  }
  context.globalAlpha = 1;
  points.forEach((point, row) => {
    if (point && plot.answered[row] >= 0) disc(context, ...point, 3.2, callColour(plot.answered[row]), "#fff");
  });
  const current = points[plot.cells.indexOf(view.cell)];
  if (current) disc(Object.assign(context, { lineWidth: 2 }), ...current, 7, null, "#fff");
}

function drawMap() {
  const context = pen($("map"));
  const shown = plot.cells.length < plot.total ? ` · ${plot.cells.length} of ${plot.total} cells` : "";
  $("place").textContent = `Tissue · ${plot.sample}${shown}`;
  layouts.map = null;
  if (!plot.places) return label(context, "No positions", context.width / 2, context.height / 2, "center");
  const [xs, ys] = [0, 1].map((n) => plot.places.map((place) => place[n]));
  const [width, height] = [context.width - 16, context.height - 16];
  const extent = (values) => Math.max(...values) - Math.min(...values);
  const unit = Math.max(extent(xs) / width, extent(ys) / height) || 1;
  drawPoints("map", context, xs, ys, axis(xs, 8, width + 8, unit * width), axis(ys, 8, height + 8, unit * height));
}

function drawScatter() {
  const context = pen($("scatter"));
  const [xs, ys] = [0, 1].map(levels);
  const [x, y] = [axis(xs, 10, context.width - 10), axis(ys, context.height - 24, 20)];
  drawPoints("scatter", context, xs, ys, x, y);
  across(context, x);
  label(context, `↑ ${plot.markers[1]}, up to ${unlevel(y.high, 1)}`, 8, 12);
}

function drawHistogram() {
  const context = pen($("histogram"));
  const xs = levels(0);
  const x = axis(xs, 10, context.width - 10);
  const [floor, width] = [context.height - 20, (context.width - 20) / BINS];
  const points = xs.map((value) => (value === null ? null : [x.at(value), 0]));
  layouts.histogram = { cells: plot.cells, points, flat: true };
  const bins = Array.from({ length: BINS }, () => []);
  points.forEach((point, row) => point && bins[Math.min(Math.max(Math.floor((point[0] - 10) / width), 0), BINS - 1)].push(row));
  const tallest = Math.max(...bins.map((rows) => rows.length));
  bins.forEach((rows, bin) => {
    const slice = ((floor - 18) * Math.sqrt(rows.length / tallest)) / rows.length;
    const kinds = rows.map((row) => (isSelected(plot.cells[row]) ? plot.calls[row] : Infinity));
    let top = floor;
    for (const kind of [...new Set(kinds)].sort((a, b) => a - b)) {
      const height = slice * kinds.filter((other) => other === kind).length;
      context.fillStyle = kind === Infinity ? "#2b3440" : callColour(kind);
      context.fillRect(10 + bin * width, (top -= height), width - 1, height);
    }
  });
  across(context, x);
  label(context, "↑ cells, square root scale", 8, 12);
  const current = points[plot.cells.indexOf(view.cell)];
  if (current) Object.assign(context, { fillStyle: "#fff" }).fillRect(current[0] - 1, 18, 2, floor - 18);
}

function drawTable() {
  const current = plot.cells.indexOf(view.cell);
  const rows = [...plot.cells.keys()].filter((row) => isSelected(plot.cells[row]));
  rows.sort((a, b) => plot.values[0][b] - plot.values[0][a]);
  $("selected").textContent = `Table · ${rows.length} ${selection ? "selected" : "cells"}, brightest first`;
  const cells = (tag, texts) => texts.map((text) => element(tag, {}, text));
  $("head").replaceChildren(element("tr", {}, ...cells("th", ["CellID", ...plot.markers, "call"])));
  const listed = [current, ...rows.filter((row) => row !== current).slice(0, TABLE_ROWS)];
  $("rows").replaceChildren(...listed.filter((row) => row >= 0).map((row) => {
    const call = row === current ? null : state.classes[plot.calls[row]];
    const texts = [plot.ids[row], ...plot.values.map((values) => number(values[row]))];
    return element("tr", { className: row === current ? "current" : "", onclick: () => go(plot.cells[row]) },
      ...cells("td", texts),
      element("td", { style: { color: call?.colour } }, call ? `${call.name} ${percent(plot.chances[row])}` : ""));
  }));
}

function drawViews() {
  if (!plot) return;
  for (const draw of [drawMap, drawScatter, drawHistogram, drawTable, drawCell]) draw();
}

// A click goes to the nearest cell, and a drag selects all cells in its box.
function linkToOthers(name) {
  let start = null;
  const canvas = $(name);
  const select = ({ offsetX, offsetY }) => {
    const { cells, points, flat } = layouts[name];
    const between = (value, a, b) => (value - a) * (value - b) <= 0;
    const inside = (point) => point && between(point[0], start.x, offsetX) && (flat || between(point[1], start.y, offsetY));
    selection = new Set(cells.filter((_, row) => inside(points[row])));
    drawViews();
  };
  canvas.onpointerdown = ({ offsetX, offsetY, pointerId }) => {
    if (!layouts[name]?.points.length) return;
    start = { x: offsetX, y: offsetY, dragged: false };
    canvas.setPointerCapture(pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!start) return;
    const [width, height] = [event.offsetX - start.x, event.offsetY - start.y];
    if (!(start.dragged ||= Math.hypot(width, height) > 4)) return;
    select(event);
    Object.assign(canvas.getContext("2d"), { strokeStyle: "#6cb6ff", lineWidth: 1 }).strokeRect(start.x, start.y, width, height);
  };
  canvas.onpointerup = (event) => {
    if (start?.dragged) select(event);
    else if (start) {
      const { cells, points, flat } = layouts[name];
      const distances = points.map((point) => (point ? Math.hypot(point[0] - start.x, flat ? 0 : point[1] - start.y) : Infinity));
      go(cells[distances.indexOf(Math.min(...distances))]);
    }
    start = null;
  };
}

function onKey(event) {
  const key = event.key.toLowerCase();
  if (key === "escape") $("name").blur();
  if (event.repeat || event.altKey || event.target.matches("select, #name") || $("work").hidden) return;
  if ((event.ctrlKey || event.metaKey) && key !== "z") return;
  const buttons = { 0: $("unsure"), z: $("undo"), n: $("back"), d: $("dots") };
  const button = buttons[key] ?? $(`key${key}`);
  if (button) {
    event.preventDefault();
    button.click();
  } else if (key === "escape") {
    selection = null;
    drawViews();
  }
}

await inTurn(async () => {
  state = await ask("state");
  const telling = [...state.heaviest.map(({ feature }) => feature), ...state.markers]
    .filter((name) => state.markers.includes(name) && name !== state.nuclear);
  const [first = state.markers[0], second = state.markers[0]] = new Set(telling);
  for (const id of LISTS) {
    const value = [state.display[id], id === "y" ? second : first].find((marker) => state.markers.includes(marker));
    $(id).append(...state.markers.map((marker) => new Option(marker, marker, false, marker === value)));
  }
  listSamples(state.samples, state.sample);
  $("channel").append(new Option("Add a channel", ""), ...state.markers.map((marker) => new Option(marker, marker)));
  if (state.display.channels) {
    for (const [marker, look] of state.display.channels) if (state.markers.includes(marker)) channels.set(marker, look);
  } else [state.nuclear, (opening = first), state.trained && second].filter(Boolean).forEach(showChannel);
  await channelsChanged();
  drawLearning();
  await visit(state.query ?? (await example(true).catch(() => 0)));
});

["tissue", "map", "scatter", "histogram"].forEach(linkToOthers);
addEventListener("keydown", onKey);
addEventListener("resize", drawViews);
$("unsure").onclick = ifSeen(() => answer(null));
$("undo").onclick = ifSeen(() => change("undo", {}, () => state.undone));
$("back").onclick = () => go(state.query);
$("bright").onclick = () => find(true);
$("dim").onclick = () => find(false);
$("zoom").oninput = () => waiting || look(view.cell);
$("dots").onchange = drawCell;
onChosen($("marker"), () => find(true));
for (const id of ["x", "y"]) onChosen($(id), () => inTurn(() => remember().then(replot)));
onChosen($("sample"), () => change("choose_sample", { sample: chosenSample() }, () => state.query ?? example(true)));
onChosen($("channel"), (marker) => {
  $("channel").value = "";
  if (marker && !channels.has(marker)) switchChannel(marker);
});
$("adding").onsubmit = (event) => {
  event.preventDefault();
  change("add_class", { name: $("name").value });
  $("name").value = "";
};
$("finish").onclick = () => inTurn(async () => {
  $("tally").textContent = "Calling all cells…";
  const { folder, cells } = await ask("finish").finally(drawLearning);
  showDone(`Called ${cells.toLocaleString("en")} cells. The cell types, the model and a report are in ${folder}. Run the same command again to add answers.`);
});
