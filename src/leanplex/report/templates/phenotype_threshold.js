import {
  $, ask, askLatest, bar, drawTissue, element, label, number, pen, percent, quiet, showDone,
} from "./phenotype_page.js";

const [POSITIVE, NUCLEAR] = ["#00e676", "#3d5afe"];
const about = await ask("about");
const attempt = askLatest("attempt");
const [low, high] = about.range;
const valueAt = (share) => Math.sinh(low + share * (high - low)) * about.cofactor;
const threshold = () => $("threshold").valueAsNumber;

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

async function update() {
  if (Number.isNaN(threshold())) return;
  drawHistogram();
  const reply = await attempt({ threshold: threshold() });
  if (!reply) return;
  const [positive, total] = [1, 2].map((n) => reply.samples.reduce((sum, row) => sum + row[n], 0));
  $("tally").textContent = `${positive} of ${total} cells are positive (${percent(positive / total)})`;
  $("samples").replaceChildren(...reply.samples.map(([name, some, all]) =>
    bar(name, all && some / all, POSITIVE, `${some} of ${all}`)));
  for (const side of ["above", "below"]) {
    $(side).replaceChildren();
    for (const view of reply[side]) {
      const canvas = element("canvas", { className: "square" });
      $(side).append(element("div", {}, canvas, quiet(`${number(view.value)} · cell ${view.id} of ${view.sample}`)));
      drawTissue(canvas, view, [POSITIVE, NUCLEAR]);
    }
  }
}

function drag({ buttons, offsetX, target }) {
  if (!buttons) return;
  $("threshold").value = +valueAt(offsetX / target.clientWidth).toPrecision(3);
  drawHistogram();
}

$("title").textContent = `Leanplex · ${about.title}`;
$("threshold").value = +about.suggestion.toPrecision(3);
$("threshold").oninput = $("histogram").onpointerup = onresize = update;
$("histogram").onpointerdown = $("histogram").onpointermove = drag;
$("work").onsubmit = (event) => event.preventDefault();
$("finish").onclick = async () => {
  if (!$("work").reportValidity()) return;
  await ask("finish", { threshold: threshold() });
  showDone(`The threshold is ${threshold()}. The terminal shows the results.`);
};
await update();
