"use strict";
const form = document.getElementById("filters");
const all = (selector) => [...document.querySelectorAll(selector)];
const findings = all(".finding");
const words = new Map([...findings, ...all("#clusters tbody tr")].map((node) => [node, node.textContent.toLowerCase()]));

function filter() {
  const { text, ...exact } = Object.fromEntries(new FormData(form));
  const wanted = text.toLowerCase().split(/\s+/).filter(Boolean);
  const fits = (node) =>
    Object.entries(exact).every(([name, value]) => !value || !(name in node.dataset) || node.dataset[name] === value) &&
    (!words.has(node) || wanted.every((word) => words.get(node).includes(word) || node.dataset.supervisor.toLowerCase().includes(word)));
  for (const node of [...findings, ...all("tbody tr")]) node.hidden = !fits(node);
  for (const site of all(".site")) {
    site.hidden = site.querySelector(".finding") ? !site.querySelector(".finding:not([hidden])") : !fits(site);
  }
  const shown = findings.filter((node) => !node.hidden).length;
  document.getElementById("shown").textContent = `${shown} of ${findings.length}`;
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", () => setTimeout(filter));

for (const button of all(".grid button")) {
  button.addEventListener("click", () => {
    form.reset();
    form.elements.supervisor.value = button.closest("tr").dataset.supervisor;
    form.elements.check.value = button.dataset.check;
    filter();
    for (const node of findings) node.open = !node.hidden;
    document.getElementById("findings").scrollIntoView();
  });
}

document.getElementById("expand").addEventListener("click", (event) => {
  const open = event.target.textContent === "Expand all";
  for (const node of findings) node.open = open;
  event.target.textContent = open ? "Collapse all" : "Expand all";
});

// Paper cannot be clicked open.
let folded = [];
addEventListener("beforeprint", () => {
  folded = all(".finding:not([open]), .notice details:not([open])");
  for (const node of folded) node.open = true;
});
addEventListener("afterprint", () => {
  for (const node of folded) node.open = false;
});
filter();
