"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const root = document.documentElement;
root.classList.add("live");

document.getElementById("theme").addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
});

const filters = document.getElementById("filters");
const findings = all(".finding").map((element) => {
  const text = all(":scope > summary, .lead a, .panels", element).map((part) => part.textContent);
  return { element, text: text.join(" ").toLowerCase() };
});

function filter() {
  const form = new FormData(filters);
  const words = form.get("words").toLowerCase().split(/\s+/);
  const allows = (name, value) => !form.has(name) || form.getAll(name).includes(value);
  for (const { element, text } of findings) {
    const { kind, status } = element.dataset;
    element.hidden = !(allows("kind", kind) && allows("status", status) && words.every((word) => text.includes(word)));
  }
  document.getElementById("no-match").hidden = findings.some(({ element }) => !element.hidden);
}
filters?.addEventListener("input", filter);
filters?.addEventListener("submit", (event) => event.preventDefault());

function openLinked() {
  const linked = document.querySelector(".finding:target");
  if (linked) linked.open = true;
}
addEventListener("hashchange", openLinked);
addEventListener("load", openLinked);

for (const button of all("[data-download]")) {
  button.addEventListener("click", () => {
    const href = URL.createObjectURL(new Blob([button.nextElementSibling.textContent]));
    Object.assign(document.createElement("a"), { href, download: button.dataset.download }).click();
  });
}

for (const heading of all(".sortable thead th")) {
  heading.addEventListener("click", () => {
    const column = heading.cellIndex;
    const before = heading.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : column > 0;
    const compare = (a, b) => (column ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent));
    const body = heading.closest("table").tBodies[0];
    body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column]) * (descending ? -1 : 1)));
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  });
}
