// What is selected, by mouse or by keyboard, and how the cards show it.

let selection = null;
/** The thing that a link starts from, while its other end is being chosen. */
let linking = null;
/** What the mouse went down on. It is selected when the button comes up, unless words were dragged over. */
let pressed = null;
let focused = null;

const isSameThing = (one, other) => one?.kind === other.kind && one.item === other.item;
const textBox = (entry) => cards.get(entry).querySelector(".c4u-text");
const marksAt = (entry, span) => [...textBox(entry).querySelectorAll(`mark[data-at="${placeOf(span)}"]`)];
const rangeOf = ({ entry, item }) => rangesIn(textBox(entry), [[item.start, item.end]])[0];

/** The one span that stands for a thing in the text, if there is one. */
const ownSpan = ({ kind, item }) => (kind === "event" ? item.trigger : kind === "relation" ? null : item);

function thingAt(node) {
  while (node && !node.thing) node = node.parentElement;
  return node?.thing;
}

function nodesOf(thing) {
  const card = cards.get(thing.entry);
  if (thing.kind === "span")
    return marksAt(thing.entry, thing.item).filter(
      (mark) => mark.thing?.kind === "span" && isSameSpan(thing.item, mark.thing.item),
    );
  return thing.item
    ? [...card.querySelectorAll("mark, b, i")].filter((node) => isSameThing(node.thing, thing))
    : [];
}

function setClass(name, nodes) {
  for (const node of byId("documents").querySelectorAll(`.${name}`)) node.classList.remove(name);
  for (const node of nodes) node.classList.add(name);
}

const marksOf = (thing) => spansOf(thing).flatMap((span) => marksAt(thing.entry, span));

function paintSelection() {
  const things = [selection, linking].filter(Boolean);
  setClass("current", selection ? [cards.get(selection.entry)] : []);
  setClass(
    "selected",
    things.flatMap((thing) => [...nodesOf(thing), ...(thing.kind === "argument" ? marksOf(thing) : [])]),
  );
  setClass("related", things.filter(({ kind }) => kind !== "span" && kind !== "range").flatMap(marksOf));
  CSS.highlights.set("range", new Highlight(...things.filter(({ kind }) => kind === "range").map(rangeOf)));
}

/** Selects a thing, gives it the focus and brings it into view. `node` is the one that was clicked or tabbed to. */
function select(thing, node) {
  selection = thing;
  if (linking?.entry !== thing?.entry) linking = null;
  paintSelection();
  showEditor();
  focused = null;
  if (!thing) return;
  focused = node ?? nodesOf(thing).findLast((each) => each.tabIndex >= 0) ?? cards.get(thing.entry);
  if (!node) getSelection().removeAllRanges();
  focused.focus({ preventScroll: true });
  if (!node && focused.closest("ul")) reveal(focused.closest("ul"), focused);
  const first = focused.span ?? spansOf(thing)[0];
  const target = thing.kind === "range" ? rangeOf(thing) : first && marksAt(thing.entry, first)[0];
  if (target) reveal(textBox(thing.entry), target);
}

const selectRange = (entry, place, node) =>
  place && select({ entry, kind: "range", item: spanAt(entry, place) }, node);

/** The words that the mouse has dragged over, within the text where it began. */
function draggedRange() {
  const { isCollapsed, anchorNode, anchorOffset, focusNode, focusOffset } = getSelection();
  const box = pressed.closest(".c4u-text");
  if (isCollapsed || !box) return;
  const offsets = [offsetIn(box, anchorNode, anchorOffset), offsetIn(box, focusNode, focusOffset)];
  return trimmed(thingAt(box).entry.text, Math.min(...offsets), Math.max(...offsets));
}

/** The labels of the current document, in the order that they are drawn. */
const stopsIn = (entry) => [
  ...cards.get(entry).querySelectorAll(":is(mark:not(.c4u-triggers), b, i)[tabindex='0']"),
];

function selectedStop() {
  const nodes = nodesOf(selection);
  return stopsIn(selection.entry).findIndex((node) => nodes.includes(node));
}

function stepLabel(direction) {
  const { entry, kind, item } = selection;
  const stops = stopsIn(entry);
  let at = selectedStop();
  if (kind === "range") {
    const before = stops.filter((node) => node.matches("mark") && node.thing.item.start < item.start).length;
    at = before - (direction > 0 ? 1 : 0);
  }
  select(stops[at + direction]?.thing ?? cards.get(entry).thing);
}

function stepDocument(direction) {
  const { matches } = listing;
  const next = selection ? matches[matches.indexOf(selection.entry) + direction] : firstInView();
  if (next) return goTo(next);
}

const firstInView = () =>
  cards
    .keys()
    .find((entry) => cards.get(entry).getBoundingClientRect().bottom > byId("controls").offsetHeight + 40);

byId("documents").onmousedown = ({ target, button, offsetX }) => {
  const isOnScrollbar = target.matches(".c4u-text, ul") && (offsetX < 0 || offsetX > target.clientWidth);
  pressed = button === 0 && !isOnScrollbar && !target.closest("button") ? target : null;
};
onmouseup = () => {
  const [thing, range] = [thingAt(pressed), pressed && isEditable && draggedRange()];
  const node = pressed?.closest("[tabindex]");
  pressed = null;
  if (range) selectRange(thing.entry, range, node);
  else if (thing && cards.has(thing.entry)) select(thing, node);
};
byId("documents").addEventListener("focusin", ({ target }) => {
  if (!pressed && target !== focused && !target.matches("button, .c4u-text, ul"))
    select(thingAt(target), target);
});
byId("documents").onmouseover = ({ target }) => {
  const thing = target.closest("li")?.thing;
  setClass("lit", thing ? marksOf(thing) : []);
};
byId("documents").onmouseleave = () => setClass("lit", []);
