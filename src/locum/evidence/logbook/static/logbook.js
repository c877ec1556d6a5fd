// "Locum Logbook". The pages are complete without this; it adds search, copying and a warning of age.
"use strict";

const SHOWN = 50;
const DAY = 86400000;

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function row([id, title, state, opened, page]) {
  const link = Object.assign(document.createElement("a"), { href: page });
  const parts = [[`chip ${state}`, state], ["id", id], ["title", title], ["when", opened]];
  link.append(...parts.flatMap(([className, text]) => [element("span", className, text), " "]));
  const item = document.createElement("li");
  item.append(link);
  return item;
}

function wordsOf([id, title, state, , , terms]) {
  return `${id} ${title} ${state} ${terms}`.toLowerCase();
}

function offerSearch(box) {
  const [input, status] = [box.querySelector("input"), box.querySelector("[role=status]")];
  const [found, listed] = ["found", "listed"].map((id) => document.getElementById(id));
  const filters = [...box.querySelectorAll("button")];
  let loading;
  let state = "";

  // The index can be a megabyte, so it waits until somebody means to search.
  const load = () =>
    (loading ??= new Promise((resolve, reject) => {
      const onload = () => resolve(logbookCases.map((each) => [wordsOf(each), each]));
      const script = Object.assign(document.createElement("script"), { src: "search.js", onload, onerror: reject });
      document.head.append(script);
    }));

  async function show() {
    const cases = await load().catch(() => null);
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    const searching = Boolean(cases && (words.length || state));
    [found.hidden, listed.hidden] = [!searching, searching];
    status.textContent = cases ? "" : "The search index, search.js, could not be loaded.";
    if (!searching) return;
    const fits = ([text, each]) => (!state || each[2] === state) && words.every((word) => text.includes(word));
    const hits = cases.filter(fits);
    const isNamed = ([, each]) => words.includes(each[0].toLowerCase());
    hits.sort((one, other) => isNamed(other) - isNamed(one));
    found.replaceChildren(...hits.slice(0, SHOWN).map(([, each]) => row(each)));
    const total = `${hits.length.toLocaleString("en")} ${hits.length === 1 ? "case" : "cases"} found`;
    status.textContent = hits.length > SHOWN ? `${total}; these are the latest ${SHOWN}.` : `${total}.`;
  }

  input.addEventListener("focus", show);
  input.addEventListener("input", show);
  for (const filter of filters) {
    filter.addEventListener("click", () => {
      state = state === filter.value ? "" : filter.value;
      for (const each of filters) each.setAttribute("aria-pressed", each.value === state);
      show();
    });
  }
  box.hidden = false;
}

function offerCopy(button) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

// A page that nobody rebuilds would go on saying that all is well.
function warnOfAge(notice) {
  const days = Math.floor((Date.now() - Date.parse(notice.dataset.built)) / DAY);
  notice.textContent = `This page was built ${days} days ago, so things may have changed.`;
  notice.hidden = days < 2;
}

document.querySelectorAll(".search:not(.packages)").forEach(offerSearch);
document.querySelectorAll(".command button").forEach(offerCopy);
document.querySelectorAll(".stale").forEach(warnOfAge);
