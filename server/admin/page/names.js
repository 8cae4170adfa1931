// Names that clients and operators chose, shown so that different ones look different.

import { element } from "./format.js";

// In characters as a reader counts them. A longer name is shown by its two ends and a checksum.
const LONGEST = 120;
const END = 40;

const PICTURE = String.raw`\p{Extended_Pictographic}[\ufe0f\p{Emoji_Modifier}]?`;
// Where an invisible character is part of the writing: emoji, and scripts that use joiners.
const WRITING = [
  String.raw`\u{1f3f4}[\u{e0061}-\u{e007a}]{5}\u{e007f}`,
  String.raw`${PICTURE}(?:\u200d${PICTURE})*`,
  String.raw`[#*0-9]\ufe0f\u20e3`,
  String.raw`(?<=\p{Lo}\p{M}{0,3})[\u200c\u200d]`,
].join("|");
const INVISIBLE = String.raw`^ | $|(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]`;
const SPECIAL = new RegExp(`${WRITING}|(${INVISIBLE})`, "gu");

const characters = new Intl.Segmenter("en");

// The text in pieces, with what would be invisible spelled out.
function spell(text) {
  const pieces = [];
  let end = 0;
  for (const { 1: invisible, index } of text.matchAll(SPECIAL)) {
    if (!invisible) continue;
    const code = `\\u{${invisible.codePointAt(0).toString(16)}}`;
    pieces.push(text.slice(end, index), element("span", "escape", code));
    end = index + invisible.length;
  }
  return [...pieces, text.slice(end)].filter(Boolean);
}

// FNV-1a.
function checksum(text) {
  let hash = 0x811c9dc5;
  for (const character of text) hash = Math.imul(hash ^ character.codePointAt(0), 0x01000193);
  return (hash >>> 0).toString(16).padStart(8, "0");
}

export function name(text) {
  if (text === "") return element("span", "name", element("span", "escape", '""'));
  const all = text.length > LONGEST ? [...characters.segment(text)] : [];
  if (all.length <= LONGEST) return element("span", "name", ...spell(text));
  const shortened = element(
    "span",
    "name",
    ...spell(text.slice(0, all[END].index)),
    element("span", "escape", `…${checksum(text)}…`),
    ...spell(text.slice(all.at(-END).index)),
  );
  shortened.title = text;
  return shortened;
}
