// Filters the table of tasks, opens the task that the address names, and saves figures.
"use strict";

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
function part(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page has no ${id}`);
  return element;
}

const grid = part("grid", HTMLTableElement);
const rows = [...grid.tBodies[0].rows];
const search = part("search", HTMLInputElement);
const show = part("show", HTMLSelectElement);
const source = part("source", HTMLSelectElement);
const more = part("more", HTMLButtonElement);
const panel = part("panel", HTMLDialogElement);
const detail = part("detail", HTMLDivElement);
const step = Number(grid.dataset.step);
let rowsWanted = step;

/**
 * @param {string} outcomes a letter for each run: P for passed, F for failed, - for no score
 * @returns {boolean}
 */
function suitsChoice(outcomes) {
  const [passed, failed] = [outcomes.includes("P"), outcomes.includes("F")];
  switch (show.value) {
    case "any": return true;
    case "failed": return failed;
    case "differ": return passed && failed;
    case "none": return failed && !passed;
    case "all": return passed && !failed;
  }
  const [letter, run] = [show.value[0], Number(show.value.slice(1))];
  return passed && failed && outcomes.indexOf(letter) === run && outcomes.lastIndexOf(letter) === run;
}

/**
 * @param {number} most
 * @returns {HTMLTableRowElement[]} all that match, shown or not
 */
function showRows(most) {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const matching = rows.filter((row) =>
    suitsChoice(row.dataset.outcomes ?? "") &&
    (source.value === "" || row.dataset.source === source.value) &&
    words.every((word) => row.textContent.toLowerCase().includes(word)));
  const shown = new Set(matching.slice(0, most));
  for (const row of rows) row.toggleAttribute("hidden", !shown.has(row));
  more.hidden = shown.size === matching.length;
  const rest = more.hidden ? "" : `, and the first ${shown.size} are shown`;
  part("count", HTMLElement).textContent = `${matching.length} of ${rows.length} match${rest}.`;
  return matching;
}

/** @param {Element} within */
function revealFaults(within) {
  for (const proof of within.querySelectorAll(".proof")) {
    const fault = proof.querySelector(".fault");
    proof.scrollTop = fault instanceof HTMLElement ? fault.offsetTop - proof.clientHeight / 2 : proof.scrollHeight;
  }
}

function followAddress() {
  const link = new URLSearchParams(location.hash.slice(1));
  const task = link.get("task");
  if (task === null) return panel.close();
  const block = document.getElementById(`${link.get("id")}/${task}`);
  if (block instanceof HTMLScriptElement) {
    // The block is the program's own markup, in which every text is escaped already.
    detail.innerHTML = block.text;
  } else {
    const heading = document.createElement("h2");
    heading.id = "opened";
    heading.textContent = `This page has no result for ${task} in the run ${link.get("run")} that the link was made for.`;
    detail.replaceChildren(heading);
  }
  if (!panel.open) panel.showModal();
  panel.scrollTop = 0;
  revealFaults(detail);
}

/** @param {HTMLElement} button */
function saveFigure(button) {
  const figure = button.previousElementSibling;
  if (!figure) return;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(figure)], { type: "image/svg+xml" }));
  link.download = button.dataset.save ?? "";
  link.click();
}

part("filters", HTMLElement).addEventListener("input", () => showRows(rowsWanted = step));
more.addEventListener("click", () => {
  const firstNew = rowsWanted;
  showRows(rowsWanted *= 2)[firstNew]?.querySelector("a")?.focus();
});
for (const button of document.querySelectorAll("button")) {
  if (button.dataset.save) button.addEventListener("click", () => saveFigure(button));
}

part("close", HTMLElement).addEventListener("click", () => panel.close());
panel.addEventListener("click", (event) => {
  if (event.target === panel && event.clientX < panel.offsetLeft) panel.close();
});
panel.addEventListener("close", () => {
  // Setting the hash would scroll to the top.
  if (!panel.open && location.hash.includes("task=")) history.replaceState(null, "", location.href.split("#")[0]);
});
panel.addEventListener("toggle", (event) => {
  if (event.target instanceof HTMLDetailsElement) revealFaults(event.target);
}, true);
addEventListener("hashchange", followAddress);
// The blocks come after this script.
addEventListener("DOMContentLoaded", followAddress);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || panel.open || event.target === search) return;
  event.preventDefault();
  search.focus();
});

// Paper has nothing to click, so it gets all that is folded away.
addEventListener("beforeprint", () => {
  const folded = [...document.querySelectorAll("details")].filter((details) => !details.open);
  for (const details of folded) details.open = true;
  if (!panel.open) showRows(Infinity);
  addEventListener("afterprint", () => {
    for (const details of folded) details.open = false;
    showRows(rowsWanted);
  }, { once: true });
});

// A browser restores the filters when it loads the page again.
addEventListener("pageshow", () => showRows(rowsWanted));
