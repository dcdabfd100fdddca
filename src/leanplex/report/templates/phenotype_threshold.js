import {
  $, NUCLEAR, ask, askLatest, bar, channelKey, chosenSample, drawTissue, element, label, listSamples, number, onChosen,
  pen, percent, quiet, showDone,
} from "./phenotype_page.js";

const POSITIVE = "#00e676";
const about = await ask("about");
const attempt = askLatest("attempt");
const [low, high] = about.range;
const valueAt = (share) => Math.sinh(low + share * (high - low)) * about.cofactor;
const threshold = () => $("threshold").valueAsNumber;
const looks = about.markers.map((_, n) => ({ tint: n ? NUCLEAR : POSITIVE, stops: 0 }));
let shown;

function drawHistogram() {
  const context = pen($("histogram"));
  const [floor, width] = [context.height - 20, context.width / about.counts.length];
  const cut = ((Math.asinh(threshold() / about.cofactor) - low) / (high - low)) * context.width;
  about.counts.forEach((count, bin) => {
    const height = (floor - 18) * Math.sqrt(count / Math.max(...about.counts));
    context.fillStyle = (bin + 0.5) * width > cut ? POSITIVE : "#5b6675";
    context.fillRect(bin * width, floor - height, width - 1, height);
  });
  for (const share of [0.1, 0.3, 0.5, 0.7, 0.9]) {
    label(context, number(valueAt(share)), share * context.width, context.height - 4, "center");
  }
  label(context, "↑ cells, square root scale", 8, 12);
  Object.assign(context, { fillStyle: "#fff" }).fillRect(cut - 1, 0, 2, floor);
}

// Only a threshold whose counts are on screen can be used.
function moved() {
  $("finish").disabled = true;
  $("tally").textContent = "";
  drawHistogram();
}

async function update() {
  moved();
  const asked = threshold();
  if (Number.isNaN(asked)) return;
  const reply = await attempt({ threshold: asked, sample: chosenSample() });
  if (!reply || asked !== threshold()) return;
  shown = reply;
  $("finish").disabled = false;
  const [positive, total] = [1, 2].map((n) => reply.samples.reduce((sum, row) => sum + row[n], 0));
  $("tally").textContent = `${positive} of ${total} cells are positive (${percent(positive / total)})`;
  $("samples").replaceChildren(...reply.samples.map(([name, some, all]) =>
    bar(name, all && some / all, POSITIVE, `${some} of ${all}`)));
  drawCells();
}

function drawCells() {
  for (const side of ["above", "below"]) {
    $(side).replaceChildren();
    for (const view of shown[side]) {
      const canvas = element("canvas", { className: "square" });
      $(side).append(element("div", {}, canvas, quiet(`${number(view.value)} · cell ${view.id} of sample ${view.sample}`)));
      drawTissue(canvas, view, looks);
    }
  }
}

function drag({ offsetX, target, pointerId }) {
  if (!target.hasPointerCapture(pointerId)) return;
  $("threshold").value = +valueAt(Math.min(Math.max(offsetX / target.clientWidth, 0), 1)).toPrecision(3);
  moved();
}

$("title").textContent = `Leanplex · ${about.title}`;
$("threshold").value = +about.suggestion.toPrecision(3);
$("channels").append(...about.markers.map((marker, n) => channelKey(marker, looks[n], { oninput: drawCells })));
listSamples(about.samples);
onChosen($("sample"), update);
$("threshold").oninput = $("histogram").onlostpointercapture = onresize = update;
$("histogram").onpointermove = drag;
$("histogram").onpointerdown = (event) => {
  event.target.setPointerCapture(event.pointerId);
  drag(event);
};
$("work").onsubmit = (event) => event.preventDefault();
$("finish").onclick = async () => {
  await ask("finish", { threshold: threshold() });
  showDone(`The threshold is ${threshold()}. The terminal shows the results.`);
};
await update();
