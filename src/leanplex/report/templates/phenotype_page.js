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

export async function ask(action, given = {}) {
  const response = await fetch(action, { method: "POST", body: JSON.stringify(given) }).catch(() => {
    throw new Error("Leanplex has stopped, so that was not saved. Run the command again to carry on.");
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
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

addEventListener("unhandledrejection", ({ reason }) => {
  Object.assign($("problem"), { textContent: reason.message, hidden: false });
});
for (const kind of ["pointerdown", "keydown"]) addEventListener(kind, () => ($("problem").hidden = true));

export function showDone(text) {
  $("work").hidden = true;
  $("done").hidden = false;
  $("outcome").textContent = text;
}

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
export function drawTissue(canvas, view, colours, brightness = 1) {
  const context = pen(canvas);
  const tints = colours.map(rgb);
  if (view.image) drawPixels(context, view.image, tints, brightness);
  else if (view.places) drawDiscs(context, view, tints, brightness);
  else label(context, "This table has no positions. Judge the cell by its profile.", context.width / 2, context.height / 2, "center");
  return context;
}

function drawDiscs(context, view, tints, brightness) {
  const radius = view.radius * context.width;
  view.places.forEach(([x, y], row) => {
    const light = (part) => tints.reduce((sum, tint, n) => sum + tint[part] * Math.max(view.colours[row][n], 0), 0);
    const fill = `rgb(${[0, 1, 2].map((part) => 22 + brightness * light(part))})`;
    disc(context, x * context.width, y * context.width, radius, fill);
  });
  context.lineWidth = 2.5;
  disc(context, context.width / 2, context.width / 2, radius + 3, null, "#fff");
}

function drawPixels(context, { side, planes, own, headroom, microns }, tints, brightness) {
  const picture = new ImageData(side, side);
  planes.map(bytes).forEach((plane, n) => plane.forEach((root, at) => {
    const level = Math.min((root / 255) ** 2 * headroom * brightness, 1);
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
