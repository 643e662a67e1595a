// Searching text and stepping through it. Offsets here, as everywhere in the page, count UTF-16 units.

const ACCENT = "[\\u0300-\\u036f\\u0591-\\u05c7\\u064b-\\u065f\\u0670\\u200b-\\u200f]";
const ACCENTS = new RegExp(ACCENT, "g");
const ACCENTED_LETTERS = [
  [0xc0, 0x24f],
  [0x370, 0x4ff],
  [0x622, 0x626],
  [0x1e00, 0x1fff],
];
const LOOKALIKES = ["'’‘ʼ`", '"“”„«»', "-‐‑‒–—−", "iı", "oø", "lł", "dđ"];
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;
const SEGMENTERS = {};
let variants;

const plain = (text) => text.normalize("NFD").replace(ACCENTS, "").toLowerCase().normalize("NFC");
const escaped = (text) =>
  [...text].map((character) => `\\u{${character.codePointAt(0).toString(16)}}`).join("");

/** For a plain character, all that it should find. */
function variantsByCharacter() {
  const found = new Map(LOOKALIKES.flatMap((group) => [...group].map((character) => [character, group])));
  for (const [first, last] of ACCENTED_LETTERS) {
    for (let code = first; code <= last; code++) {
      const base = String.fromCharCode(code).normalize("NFD")[0].toLowerCase();
      found.set(base, (found.get(base) ?? base) + String.fromCharCode(code));
    }
  }
  return found;
}

/** Finds the words whatever their case, accents, quotation marks and line breaks. Null if there are none. */
function searchPattern(query) {
  const words = plain(query).trim().replace(/\s+/g, " ");
  if (!words) return null;
  variants ??= variantsByCharacter();
  const parts = [...words].map((character) => {
    if (character === " ") return "\\s+";
    const [alike, decomposed] = [
      `[${escaped(variants.get(character) ?? character)}]`,
      character.normalize("NFD"),
    ];
    const letter = decomposed === character ? alike : `(?:${alike}|${escaped(decomposed)})`;
    return `${letter}${ACCENT}*`;
  });
  return new RegExp(parts.join(""), "giu");
}

/** The next offset after `from` (`direction` 1) or before it (-1) that can be a span's `edge`. */
function nextEdge(text, from, direction, edge, granularity = "word") {
  const segments = (SEGMENTERS[granularity] ??= new Intl.Segmenter(undefined, { granularity })).segment(text);
  for (let at = from; direction > 0 ? at < text.length : at > 0;) {
    const { index, segment } = segments.containing(direction > 0 ? at : at - 1) ?? { index: 0, segment: "" };
    at = direction > 0 ? index + segment.length : index;
    if (text[edge === "start" ? at : at - 1]?.trim()) return at;
  }
}

/** The word after a span (`direction` 1) or before it (-1). */
function nextWord(text, { start, end }, direction) {
  const near = direction > 0 ? nextEdge(text, end - 1, 1, "start") : nextEdge(text, start + 1, -1, "end");
  if (near === undefined) return;
  const far = nextEdge(text, near, direction, direction > 0 ? "end" : "start");
  return { start: Math.min(near, far), end: Math.max(near, far) };
}

/** A span without the white space at its ends, or nothing if that is all there is. */
function trimmed(text, start, end) {
  const words = text.slice(start, end);
  start += words.length - words.trimStart().length;
  return words.trim() ? { start, end: start + words.trim().length } : undefined;
}

const endsRightToLeft = (text, end) =>
  RIGHT_TO_LEFT.test(text.slice(Math.max(0, end - 80), end).match(/\p{L}(?=\P{L}*$)/u) ?? "");

/** Conversions between the code points of records, where an emoji counts as one, and UTF-16 units. */
function offsetsOf(text) {
  const wide = [...text.matchAll(/[\u{10000}-\u{10ffff}]/gu)].map((match) => match.index);
  const countWhile = (holds) => {
    let [low, high] = [0, wide.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      [low, high] = holds(middle) ? [middle + 1, high] : [low, middle];
    }
    return low;
  };
  return {
    toUnits: (point) => point + countWhile((number) => wide[number] - number < point),
    toPoints: (unit) => unit - countWhile((number) => wide[number] < unit),
  };
}
