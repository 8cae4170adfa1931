// Numbers as text, and the one way in which text enters the page.
/* global document */

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= step;
  return threeDigits.format(unit === 0 ? Math.round(value * 10) / 10 : value) + units[unit];
}

export const count = (value) => value.toLocaleString("en");
export const amount = (value) => scaled(value, 1000, ["", "k", "M", "G"]);
export const bytes = (value) => scaled(value, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
export const latency = (us) => scaled(us, 1000, [" µs", " ms", " s"]);

export const byName = (a, b) => a.name.localeCompare(b.name, "en", { numeric: true });

export function age(us) {
  const seconds = us / 1e6;
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const [size, unit] = units.find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

// Strings among `children` become text nodes, never markup.
export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter((child) => child !== ""));
  return node;
}

export function figure(label, value, tone = "") {
  return element("div", tone, element("dt", "", label), element("dd", "", value));
}

export const note = (...children) => element("p", "note", ...children);
