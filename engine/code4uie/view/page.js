"use strict";

const BATCH_DOCUMENTS = 50;
const BATCH_CHARACTERS = 100_000;
const MAX_HIGHLIGHTS = 500;
const TYPING_PAUSE_MS = 120;
const GROUPS = { entities: "Entities", relations: "Relations", triggers: "Events", arguments: "Roles", problems: "Problems" };

const byId = (id) => document.getElementById(id);
const figure = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
const embedded = (name) => [...document.querySelectorAll(`script.${name}`)].map((node) => JSON.parse(node.text));

const [summary] = embedded("summary");
const documents = embedded("chunk").flatMap((chunk) =>
  chunk.index.map(([id, text, tags], position) => ({ id, text, tags, chunk, position })),
);
const chosenTypes = new Set();
let listing;
let typing;

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

// The side panel

function showTotals() {
  const { gold } = summary;
  const lines = [counted(summary.documents, "document")];
  if (gold) {
    lines.push(`F1 ${gold.f1.toFixed(1)} · precision ${gold.precision.toFixed(1)} · recall ${gold.recall.toFixed(1)}`);
    if (gold.missing) lines.push(`${counted(gold.missing, "gold document")} with no result`);
    if (gold.extra) lines.push(`${counted(gold.extra, "result")} not in the gold`);
  } else {
    for (const option of document.querySelectorAll("[data-gold]")) option.remove();
  }
  byId("totals").textContent = lines.join("\n");
  if (documents.length < summary.documents) {
    byId("partial").hidden = false;
    byId("partial").textContent =
      `To stay quick, this page holds only ${figure(documents.length)} of ${figure(summary.documents)} documents. ` +
      "The counts cover all of them; search and filters cover those held.";
  }
}

function showTypes() {
  const total = (type) => Object.values(type.counts).reduce((sum, count) => sum + count, 0);
  const cells = (name, counts) => [element("span", "name", name), ...counts.map((count) => element("span", "count", count))];
  for (const [group, title] of Object.entries(GROUPS)) {
    const types = summary.types.filter((type) => type.group === group).sort((a, b) => total(b) - total(a));
    if (!types.length) continue;
    const verdicts = summary.gold?.[group] && ["correct", "false", "missed"];
    const sum = types.reduce((sum, type) => sum + total(type), 0);
    byId("types").append(element("h2", "", ...cells(title, verdicts ?? [figure(sum)])));
    for (const type of types) {
      const counts = verdicts?.map((verdict) => type.counts[verdict] ?? 0) ?? [total(type)];
      const button = element("button", "", ...cells(type.label, counts.map(figure)));
      button.style.setProperty("--ink", group === "problems" ? "#d98a0b" : `oklch(0.66 0.15 ${type.hue})`);
      button.ariaPressed = false;
      button.onclick = () => {
        if (!chosenTypes.delete(type.number)) chosenTypes.add(type.number);
        button.ariaPressed = chosenTypes.has(type.number);
        refresh();
      };
      byId("types").append(button);
    }
  }
}

// Search and filters

function searchPattern() {
  const words = byId("search").value.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  // Any run of space matches, so that a phrase is found across a wrapped line.
  return words ? new RegExp(words.replace(/\s+/g, "\\s+"), "giu") : null;
}

function passesFilters({ tags }, show) {
  const relevant = chosenTypes.size ? tags.filter(([type]) => chosenTypes.has(type)) : tags;
  const isFinding = ([, verdict]) => verdict !== "missed" && verdict !== "problem";
  if (show === "nothing") return !relevant.some(isFinding);
  if (show === "something") return relevant.some(isFinding);
  if (chosenTypes.size && !relevant.length) return false;
  return show === "all" || (show === "problem" ? tags : relevant).some(([, verdict]) => verdict === show);
}

function refresh() {
  clearTimeout(typing);
  const pattern = searchPattern();
  const show = byId("show").value;
  const mentions = ({ id, text }) => !pattern || text.search(pattern) >= 0 || id.search(pattern) >= 0;
  const matches = documents.filter((entry) => passesFilters(entry, show) && mentions(entry));
  listing = { matches, pattern, shown: 0, highlight: new Highlight() };
  CSS.highlights.set("search", listing.highlight);
  const all = counted(documents.length, "document");
  byId("status").textContent = matches.length === documents.length ? all : `${figure(matches.length)} of ${all}`;
  byId("documents").replaceChildren();
  showMore();
}

// The documents

async function unpack(chunk) {
  const bytes = Uint8Array.from(atob(chunk.cards), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function showMore() {
  const current = listing;
  const list = byId("documents");
  list.ariaBusy = byId("more").hidden = true;
  const unpacked = new Map();
  const cards = [];
  let characters = 0;
  for (const { chunk, position, text } of current.matches.slice(current.shown, current.shown + BATCH_DOCUMENTS)) {
    if (!unpacked.has(chunk)) unpacked.set(chunk, await unpack(chunk));
    if (current !== listing) return;
    cards.push(unpacked.get(chunk)[position]);
    if ((characters += text.length) > BATCH_CHARACTERS) break;
  }
  list.insertAdjacentHTML("beforeend", cards.join(""));
  for (const article of [...list.children].slice(current.shown)) decorate(article);
  current.shown += cards.length;
  byId("more").hidden = current.shown === current.matches.length;
  byId("more").textContent = `Show more (${figure(current.matches.length - current.shown)} left)`;
  list.ariaBusy = false;
}

function decorate(article) {
  if (chosenTypes.size) {
    for (const node of article.querySelectorAll("[data-type]")) {
      node.classList.toggle("faded", !chosenTypes.has(Number(node.dataset.type)));
    }
  }
  if (!listing.pattern) return;
  const text = article.querySelector(".c4u-text");
  const ranges = matchRanges(text, listing.pattern);
  for (const range of ranges) listing.highlight.add(range);
  if (ranges.length) text.scrollTop = ranges[0].getBoundingClientRect().top - text.getBoundingClientRect().top - 80;
}

function matchRanges(root, pattern) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  let node = walker.nextNode();
  let passed = 0;
  const locate = (offset) => {
    for (; offset > passed + node.length; node = walker.nextNode()) passed += node.length;
    return [node, offset - passed];
  };
  const ranges = [];
  for (const match of root.textContent.matchAll(pattern)) {
    const range = new Range();
    range.setStart(...locate(match.index));
    range.setEnd(...locate(match.index + match[0].length));
    if (ranges.push(range) === MAX_HIGHLIGHTS) break;
  }
  return ranges;
}

const marksOf = (quote) => [...quote.closest("article").querySelectorAll(`mark[data-at="${quote.dataset.at}"]`)];

byId("documents").onmouseover = ({ target }) => {
  for (const mark of document.querySelectorAll(".lit")) mark.classList.remove("lit");
  for (const quote of target.closest("li")?.querySelectorAll("q") ?? []) {
    for (const mark of marksOf(quote)) mark.classList.add("lit");
  }
};
byId("documents").onclick = ({ target }) => {
  if (target.matches("q")) marksOf(target)[0]?.scrollIntoView({ block: "center" });
};
byId("search").oninput = () => {
  byId("documents").ariaBusy = true;
  clearTimeout(typing);
  typing = setTimeout(refresh, TYPING_PAUSE_MS);
};
byId("show").onchange = refresh;
byId("more").onclick = showMore;

showTotals();
showTypes();
refresh();
