// What the labelling and threshold pages share. Names from users only ever become text nodes.

export const $ = (id) => document.getElementById(id);
export const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
export const number = (value) =>
  value === null ? "missing" : (+value.toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 4 });

export function element(tag, { style = {}, ...properties }, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const [name, value] of Object.entries(style)) made.style.setProperty(name, value);
  made.append(...children);
  return made;
}

export const quiet = (text) => element("span", { className: "quiet" }, text);

export function bar(name, share, colour, remark, onclick) {
  const style = { "--share": `${100 * Math.min(Math.max(share, 0), 1)}%`, "--colour": colour };
  const parts = [element("span", {}, name), element("i", { style }), quiet(remark)];
  const properties = { className: "bar", title: `${name}: ${remark}`, onclick };
  return element(onclick ? "button" : "div", properties, ...parts);
}

// What the server or its absence has to tell the user, as against a fault in the page.
class Refusal extends Error {}

export async function ask(action, given = {}) {
  const response = await fetch(action, { method: "POST", body: JSON.stringify(given) }).catch(() => null);
  // A command that was started again has a new address, and refuses this one.
  if (!response || response.status === 403) {
    showDone("Your last action was not saved; all before it were. Run the command again if it has stopped, and open the address that it prints.",
      "This tab has lost touch with Leanplex");
    throw new Refusal("Leanplex has stopped, or was started again.");
  }
  const reply = await response.json();
  if (!response.ok) throw new Refusal(reply.error);
  return reply;
}

// Like `ask`, but a reply that a later request has overtaken comes back as null.
export function askLatest(action) {
  let newest = 0;
  return async (given) => {
    const turn = ++newest;
    const reply = await ask(action, given);
    return turn === newest ? reply : null;
  };
}

addEventListener("unhandledrejection", (event) => {
  const { reason } = event;
  if (reason instanceof Refusal) event.preventDefault();
  Object.assign($("problem"), { textContent: reason.message, hidden: false });
});
for (const kind of ["pointerdown", "keydown"]) addEventListener(kind, () => ($("problem").hidden = true));

export function showDone(text, heading = "Done") {
  $("done").firstChild.textContent = heading;
  $("work").hidden = true;
  $("done").hidden = false;
  $("outcome").textContent = text;
}

// A list acts once the choice is complete: at a click, or on Enter after typing. It then gives up the keys.
export function onChosen(list, act) {
  let [typing, changed] = [false, false];
  const commit = () => {
    const chosen = changed;
    typing = changed = false;
    list.blur();
    if (chosen) act(list.value);
  };
  list.onblur = commit;
  list.onpointerdown = () => (typing = false);
  list.onkeydown = (event) => {
    typing = event.key !== " " && !event.altKey;
    if (!["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    commit();
  };
  list.onchange = () => {
    changed = true;
    if (!typing) commit();
  };
}

export const NUCLEAR = "#3d5afe";

// A channel's name in its colour, and a slider that sets `look.stops`, its brightness in doublings.
export function channelKey(marker, look, handlers, hide) {
  const style = { "--colour": look.tint === NUCLEAR ? "#8c9eff" : look.tint };
  const name = hide
    ? element("button", { className: "chip", title: "Hide this channel", style, onclick: hide }, `${marker} ×`)
    : element("span", { className: "chip", style }, marker);
  const slider = element("input", { type: "range", min: -1, max: 4, step: 0.1, value: look.stops, ariaLabel: `Brightness of ${marker}`, title: "Brightness" });
  slider.addEventListener("input", () => (look.stops = slider.valueAsNumber));
  return element("span", { className: "channel" }, name, Object.assign(slider, handlers));
}

export function listSamples(samples, chosen = null) {
  $("sample").append(new Option("All samples", ""), ...samples.map((name, n) => new Option(name, n, false, n === chosen)));
}

export const chosenSample = () => ($("sample").value ? +$("sample").value : null);

// A cleared drawing context in CSS pixels, sharp on any screen.
export function pen(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui";
  return Object.assign(context, { width, height });
}

export function disc(context, x, y, radius, fill, stroke) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  if (fill) Object.assign(context, { fillStyle: fill }).fill();
  if (stroke) Object.assign(context, { strokeStyle: stroke }).stroke();
}

export function label(context, text, x, y, textAlign = "left", fillStyle = "#98a3b3") {
  Object.assign(context, { fillStyle, textAlign }).fillText(text, x, y);
}

const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const rgb = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

// The cell among its neighbours: pixels and outline, or with no image a disc for each cell.
export function drawTissue(canvas, view, looks) {
  const context = pen(canvas);
  const tints = looks.map(({ tint }) => rgb(tint));
  const brightness = looks.map(({ stops }) => 2 ** stops);
  if (view.image) drawPixels(context, view.image, tints, brightness);
  else if (view.places) drawDiscs(context, view, tints, brightness);
  else label(context, "This table has no positions. Judge the cell by its profile.", context.width / 2, context.height / 2, "center");
  return context;
}

function drawDiscs(context, view, tints, brightness) {
  const radius = view.radius * context.width;
  const own = view.around.indexOf(view.cell);
  [...view.places.keys(), own].forEach((row) => {
    const [x, y] = view.places[row];
    const light = (part) => tints.reduce((sum, tint, n) => sum + tint[part] * brightness[n] * Math.max(view.colours[row][n], 0), 0);
    const fill = `rgb(${[0, 1, 2].map((part) => 22 + light(part))})`;
    disc(context, x * context.width, y * context.width, radius, fill);
  });
  context.lineWidth = 2.5;
  disc(context, context.width / 2, context.width / 2, radius + 3, null, "#fff");
}

function drawPixels(context, { side, planes, own, headroom, microns }, tints, brightness) {
  const picture = new ImageData(side, side);
  planes.map(bytes).forEach((plane, n) => plane.forEach((root, at) => {
    const level = Math.min((root / 255) ** 2 * headroom * brightness[n], 1);
    for (let part = 0; part < 3; part++) picture.data[4 * at + part] += level * tints[n][part];
    picture.data[4 * at + 3] = 255;
  }));
  const small = new OffscreenCanvas(side, side);
  small.getContext("2d").putImageData(picture, 0, 0);
  context.drawImage(small, 0, 0, context.width, context.width);

  const inside = bytes(own);
  const step = context.width / side;
  context.beginPath();
  const edge = (x, y, across, down) => {
    context.moveTo(x * step, y * step);
    context.lineTo((x + across) * step, (y + down) * step);
  };
  for (let y = 1; y < side; y++) for (let x = 1; x < side; x++) {
    if (inside[y * side + x] !== inside[y * side + x - 1]) edge(x, y, 0, 1);
    if (inside[y * side + x] !== inside[(y - 1) * side + x]) edge(x, y, 1, 0);
  }
  if (!inside.includes(1)) context.arc(context.width / 2, context.width / 2, 14, 0, 2 * Math.PI);
  for (const [strokeStyle, lineWidth] of [["#000", 4], ["#fff", 2]]) {
    Object.assign(context, { strokeStyle, lineWidth, lineCap: "round" }).stroke();
  }
  if (microns) {
    const length = 10 ** Math.floor(Math.log10((side * microns) / 3));
    label(context, `${length} µm`, 10, context.width - 18, "left", "#fff");
    context.fillRect(10, context.width - 13, (length / microns) * step, 3);
  }
}
