// A card with the present value and the recent past of some rates.
/* global document */

import { element, figure } from "./format.js";

export const SPAN_MS = 60_000;
const TONES = ["first", "second"];

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  return node;
}

// The next round number with some room above `peak`.
function ceiling(peak, base) {
  const wanted = Math.max(1.05 * peak, 1);
  const unit = base ** Math.floor(Math.log(wanted) / Math.log(base));
  const steps = [1, 2, 3, 5, 10, 20, 30, 50, 100, 200, 300, 500, base];
  return unit * steps.find((step) => unit * step >= wanted);
}

function plot(history, keys, top) {
  const svg = shape("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" });
  svg.ariaHidden = "true";
  if (history.length === 0) return svg;
  const x = (sample) => 100 - (100 * (history.at(-1).time - sample.time)) / SPAN_MS;
  keys.forEach((key, i) => {
    const points = history.map((sample) => `${x(sample)},${99 - (98 * sample[key]) / top}`);
    const area = [`${x(history[0])},100`, ...points, "100,100"];
    svg.append(
      shape("polygon", { class: TONES[i], points: area.join(" ") }),
      shape("polyline", { class: TONES[i], points: points.join(" ") }),
    );
  });
  return svg;
}

// `series` maps keys of the samples in `history` to their labels.
export function chart({ series, format, base = 1000 }, history) {
  const keys = Object.keys(series);
  const values = history.flatMap((sample) => keys.map((key) => sample[key]));
  const top = ceiling(Math.max(...values), base);
  const rate = (value) => `${format(value)}/s`;
  const now = history.at(-1);
  const axis = (...labels) =>
    element("div", "axis muted", ...labels.map((label) => element("span", "", label)));
  const present = (key, i) => figure(series[key], now ? rate(now[key]) : "–", TONES[i]);
  return element(
    "section",
    "card chart",
    element("dl", "", ...keys.map(present)),
    axis(rate(top)),
    plot(history, keys, top),
    axis("a minute ago", "now"),
  );
}
