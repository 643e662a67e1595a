"use strict";
// The page's scripts are joined into one, in the order that page.py lists. None of them parses text as HTML.

const byId = (id) => document.getElementById(id);
const figure = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
const clipped = (text, most) =>
  text.length > most
    ? `${text
        .slice(0, most)
        .toWellFormed()
        .replace(/\ufffd$/, "")}…`
    : text;
const quoted = (text) => `“\u2068${clipped(text, 60)}\u2069”`;
let messageTimer;

/** Shows a message for long enough to read it. */
function say(message) {
  byId("message").textContent = message;
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => byId("message").replaceChildren(), 3000 + 60 * message.length);
}

/** Children may be strings or lists, and those that are false or absent are left out. */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat(2)) if (child) node.append(child);
  return node;
}

/** A long name may wrap between its parts, but not inside a word. */
const wrappable = (name) =>
  name.split(/(?<=[_./:])|(?<=\p{Ll})(?=\p{Lu})/u).map((part) => [part, element("wbr")]);

/** DOM ranges for `[start, end]` pairs, in order and apart, over all the text in `root`. */
function rangesIn(root, pairs) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  let node = walker.nextNode();
  let passed = 0;
  const locate = (offset) => {
    for (; offset > passed + node.length; node = walker.nextNode()) passed += node.length;
    return [node, offset - passed];
  };
  return pairs.map(([start, end]) => {
    const range = new Range();
    range.setStart(...locate(start + 1));
    range.setStart(range.startContainer, range.startOffset - 1); // Not at the end of the node before.
    range.setEnd(...locate(end));
    return range;
  });
}

/** The offset in the text of `root` that is nearest to a DOM position. */
function offsetIn(root, node, offset) {
  const range = new Range();
  range.selectNodeContents(root);
  const side = range.comparePoint(node, offset);
  if (side === 0) range.setEnd(node, offset);
  return side < 0 ? 0 : range.toString().length;
}

/** Scrolls `box` so that `target`, an element or a range, is in the middle of `top` to `bottom`. */
function centre(box, target, { top, bottom } = box.getBoundingClientRect()) {
  const rect = target.getBoundingClientRect();
  box.scrollTop += rect.top - top - Math.max(0, bottom - top - rect.height) / 2;
}

/** Brings `target` into view by scrolling its `box`. The page moves only if that is not enough. */
function reveal(box, target) {
  const editor = byId("editor").getBoundingClientRect();
  const viewTop = byId("controls").getBoundingClientRect().bottom;
  const viewBottom = editor.width && !editor.left ? editor.top : innerHeight; // In a narrow window it lies below.
  const frame = box.getBoundingClientRect();
  const seen = { top: Math.max(frame.top, viewTop), bottom: Math.min(frame.bottom, viewBottom) };
  let rect = target.getBoundingClientRect();
  if (rect.top >= seen.top && rect.bottom <= seen.bottom) return;
  if (box.scrollHeight > box.clientHeight) {
    const hasRoom = seen.bottom - seen.top > 30;
    // The first lines can only come down into the part that is seen if there is space above them.
    box.style.setProperty("--space-above", `${hasRoom ? seen.top - frame.top : 0}px`);
    centre(box, target, hasRoom ? seen : frame);
    rect = target.getBoundingClientRect();
  }
  if (rect.top < viewTop - 1) scrollBy(0, rect.top - viewTop - 40);
  else if (rect.bottom > viewBottom + 1)
    scrollBy(0, Math.min(rect.top - viewTop, rect.bottom - viewBottom + 40));
}
