// The side panel, the filters, and the page of documents that passes them.

const PAGE_DOCUMENTS = 50;
const PAGE_CHARACTERS = 60_000;
const MAX_HIGHLIGHTS = 500;
const TYPING_PAUSE_MS = 120;
const GROUPS = {
  entities: "Entities",
  relations: "Relations",
  triggers: "Events",
  arguments: "Roles",
  events: "Whole events",
  attributes: "Values",
  problems: "Problems",
};

const chosenTypes = new Set();
const cards = new Map();
let listing = { matches: [], starts: [0], page: 0 };
let typing;

function showTotals() {
  const { gold } = summary;
  const lines = [
    summary.name,
    counted(summary.documents, "document") + (summary.isRanked ? ", the likeliest errors first" : ""),
  ];
  if (gold) {
    lines.push(
      `F1 ${gold.f1.toFixed(1)} · precision ${gold.precision.toFixed(1)} · recall ${gold.recall.toFixed(1)}`,
    );
    if (gold.missing) lines.push(`${counted(gold.missing, "gold document")} with no result`);
    if (gold.extra) lines.push(`${counted(gold.extra, "result")} not in the gold`);
  }
  document.body.classList.toggle("editable", isEditable);
  for (const option of document.querySelectorAll(gold ? "option.editing" : "option.gold")) option.remove();
  byId("totals").textContent = lines.filter(Boolean).join("\n");
  byId("partial").hidden = documents.length === summary.documents;
  byId("partial").textContent =
    `To stay quick, this page holds only ${figure(documents.length)} of ${figure(summary.documents)} documents. ` +
    "The counts cover all of them; search and filters cover those held.";
}

function showTypes() {
  const total = (type) => Object.values(type.counts).reduce((sum, count) => sum + count, 0);
  const cells = (name, counts) => [
    element("span", { className: "name", title: name }, wrappable(name)),
    counts.map((count) => element("span", { className: "count" }, count)),
  ];
  const sections = Object.entries(GROUPS).flatMap(([group, title]) => {
    const listed = types.filter(
      (type) => type.group === group && (total(type) || chosenTypes.has(type.number)),
    );
    const verdicts = summary.gold?.[group] && ["correct", "false", "missed"];
    const sum = listed.reduce((sum, type) => sum + total(type), 0);
    const buttons = listed
      .sort((a, b) => total(b) - total(a))
      .map((type) => {
        const counts = verdicts?.map((verdict) => type.counts[verdict] ?? 0) ?? [total(type)];
        const look = {
          className: `c4u-${group}`,
          style: `--step:${type.step}`,
          ariaPressed: chosenTypes.has(type.number),
        };
        const button = element("button", look, ...cells(type.label, counts.map(figure)));
        button.onclick = () => {
          if (!chosenTypes.delete(type.number)) chosenTypes.add(type.number);
          button.ariaPressed = chosenTypes.has(type.number);
          refresh();
        };
        return button;
      });
    return buttons.length ? [element("h2", {}, ...cells(title, verdicts ?? [figure(sum)])), ...buttons] : [];
  });
  byId("types").replaceChildren(...sections);
}

/** Whether the filters point to an item of a chosen type that has this verdict. */
function asksFor(verdict) {
  const show = byId("show").value;
  return show in VERDICT_WORDS || show === "problem" ? verdict === show : chosenTypes.size > 0;
}

/** A document must have one of the chosen types, and also be what the menu says. */
function filterOf(show) {
  const hasTag = (test) => {
    const passes = types.flatMap((type) =>
      VERDICTS.map((verdict) => test(verdict, !chosenTypes.size || chosenTypes.has(type.number))),
    );
    return (entry) => entry.tags.some((tag) => passes[tag]);
  };
  const isFinding = (verdict) => ["found", "correct", "false"].includes(verdict);
  const isOfType = chosenTypes.size ? hasTag((_, isChosen) => isChosen) : () => true;
  const hasFinding = hasTag(isFinding);
  const hasError = hasTag((verdict, isChosen) => isChosen && [show, `${show} part`].includes(verdict));
  const isShown = {
    all: () => true,
    something: hasFinding,
    nothing: (entry) => !hasFinding(entry),
    problem: hasTag((verdict) => verdict === "problem"),
    missed: hasError,
    false: hasError,
    unchecked: (entry) => !entry.work?.isChecked,
    edited: (entry) => entry.work && !entry.work.isChecked,
    checked: (entry) => entry.work?.isChecked,
  }[show];
  return (entry) => isOfType(entry) && isShown(entry);
}

function refresh(page = 0) {
  clearTimeout(typing);
  const pattern = searchPattern(byId("search").value);
  const show = byId("show").value;
  const finder = pattern && new RegExp(pattern, "iu");
  const mentions = ({ id, text, about }) => finder.test(text) || finder.test(id) || finder.test(about);
  const filtered = chosenTypes.size || show !== "all" ? documents.filter(filterOf(show)) : documents;
  const matches = pattern ? filtered.filter(mentions) : filtered;
  const starts = [0];
  let characters = 0;
  matches.forEach(({ text }, number) => {
    if (characters > PAGE_CHARACTERS || number - starts.at(-1) === PAGE_DOCUMENTS) {
      starts.push(number);
      characters = 0;
    }
    characters += text.length;
  });
  listing = { matches, pattern, starts };
  const all = counted(documents.length, "document");
  byId("status").textContent =
    matches.length === documents.length ? all : `${figure(matches.length)} of ${all}`;
  byId("empty").hidden = matches.length > 0;
  return showPage(page);
}

async function showPage(page) {
  const { matches, starts } = listing;
  const current = (listing = { ...listing, page: Math.max(0, Math.min(page, starts.length - 1)) });
  const entries = matches.slice(starts[current.page], starts[current.page + 1]);
  byId("documents").ariaBusy = true;
  await load(entries);
  if (current !== listing) return;
  cards.clear();
  for (const entry of entries) cards.set(entry, new Card(entry).draw());
  byId("documents").replaceChildren(...cards.values());
  select(null);
  scrollTo(0, 0);
  showPager();
  const hits = highlightSearch();
  for (const [entry, card] of cards) {
    for (const box of card.querySelectorAll(".c4u-text, ul")) {
      const first = (box.matches("div") && hits.get(entry)?.[0]) || box.querySelector(".wanted");
      if (first && mayOverflow(box)) centre(box, first);
    }
  }
  // Kept with this entry of the history, so that a reload or Back comes to the same list.
  const chosen = [...chosenTypes].map((number) => [types[number].group, types[number].label]);
  history.replaceState(
    { query: byId("search").value, show: byId("show").value, chosen, page: current.page },
    "",
  );
  byId("documents").ariaBusy = false;
}

/** A guess that needs no layout, as most cards are too short to scroll. */
const mayOverflow = ({ textContent, childElementCount }) =>
  textContent.length + 50 * (childElementCount + textContent.split("\n").length) > 400;

function showPager() {
  const { page, starts } = listing;
  byId("pager").hidden = starts.length === 1;
  byId("more").hidden = page === starts.length - 1;
  Object.assign(byId("page"), { value: page + 1, max: starts.length });
  byId("pages").textContent = `of ${figure(starts.length)}`;
}

/** Returns each document's matches. */
function highlightSearch() {
  const hits = new Map();
  for (const [entry, card] of listing.pattern ? cards : []) {
    const matches = entry.text.matchAll(listing.pattern).take(MAX_HIGHLIGHTS);
    const pairs = [...matches].map((match) => [match.index, match.index + match[0].length]);
    hits.set(entry, rangesIn(card.querySelector(".c4u-text"), pairs));
  }
  CSS.highlights.set("search", new Highlight(...[...hits.values()].flat()));
  return hits;
}

/** Draws a document again where it is, scrolled as it was. */
function redraw(entry) {
  const old = cards.get(entry);
  if (!old) return;
  const boxes = (card) => [...card.querySelectorAll(".c4u-text, ul")];
  const positions = boxes(old).map((box) => [box.style.cssText, box.scrollTop]);
  cards.set(entry, new Card(entry).draw());
  cards.get(entry).classList.add("redrawn");
  old.replaceWith(cards.get(entry));
  boxes(cards.get(entry)).forEach(
    (box, number) => ([box.style.cssText, box.scrollTop] = positions[number] ?? ["", 0]),
  );
  highlightSearch();
}

/** Selects a document, on whichever page it is. The filters are cleared if they hide it. */
async function goTo(entry) {
  if (!listing.matches.includes(entry)) await useFilters({});
  const number = listing.matches.indexOf(entry);
  if (!cards.has(entry)) await showPage(listing.starts.findLastIndex((start) => start <= number));
  cards.get(entry)?.scrollIntoView({ block: "nearest" });
  if (cards.has(entry)) select(cards.get(entry).thing);
}

function useFilters({ query = "", show = "all", chosen = [], page = 0 }) {
  byId("search").value = query;
  byId("show").value = show;
  byId("show").value ||= "all";
  chosenTypes.clear();
  for (const [group, label] of chosen) chosenTypes.add(typeNamed(group, label).number);
  showTypes();
  return refresh(page);
}

byId("search").oninput = () => {
  byId("documents").ariaBusy = true;
  clearTimeout(typing);
  typing = setTimeout(refresh, TYPING_PAUSE_MS);
};
byId("show").onchange = () => refresh();
byId("page").onchange = ({ target }) => showPage(Math.round(target.value) - 1);
byId("first").onclick = () => showPage(0);
byId("previous").onclick = () => showPage(listing.page - 1);
byId("next").onclick = () => showPage(listing.page + 1);
byId("last").onclick = () => showPage(Infinity);
byId("more").onclick = () => goTo(listing.matches[listing.starts[listing.page + 1]]);
