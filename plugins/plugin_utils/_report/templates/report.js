"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const form = byId("filters");
const [findings, clusters, supervisors] = [".finding", ".cluster", ".supervisor"].map((selector) => all(selector));
const SECTIONS = {
  overview: ["overview", "next"],
  clusters: ["clusters"],
  findings: ["findings"],
  approve: ["approve", "next", "findings"],
  supervisors: ["supervisors"],
};
const ALSO = { dns: "nameserver", pdb: "poddisruptionbudget", ip: "address", cert: "certificate", certs: "certificate", hung: "stuck", unreachable: "not read" };
let view = "overview";

const pathsOf = (node) => (node.dataset.clusters || "").split(" ").filter(Boolean);
const namesOf = (node) => [node.dataset.supervisor || "", ...pathsOf(node).flatMap((path) => [path, ...path.split("/")])].map((name) => name.toLowerCase());
const names = new Map([...findings, ...clusters, ...supervisors].map((node) => [node, namesOf(node)]));
const knownNames = new Set([...names.values()].flat());
const bearing = new Map(clusters.map((node) => [node, all("li a", node).map((link) => byId(link.hash.slice(1)))]));
const statesOf = new Map(findings.map((node) => [node, []]));
for (const [cluster, own] of bearing) for (const node of own) statesOf.get(node).push(cluster.dataset.state);

// Each text on its own line, so that nothing matches across elements. The rollout's other stages say nothing about this cluster.
const texts = new Map();
function textOf(node) {
  if (!texts.has(node)) {
    const walker = document.createTreeWalker(node, NodeFilter.SHOW_TEXT);
    const parts = [];
    while (walker.nextNode()) {
      if (!walker.currentNode.parentNode.matches(".chain > :not([aria-current]), .copy")) parts.push(walker.currentNode.data);
    }
    texts.set(node, parts.join("\n").toLowerCase().replaceAll("_", " "));
  }
  return texts.get(node);
}

// A cluster's, namespace's or Supervisor's whole name means that one. Any other word must start a word.
function matcher(word) {
  if (knownNames.has(word)) return (node) => (names.get(node) || []).includes(word) || (!names.has(node) && textOf(node).includes(word));
  const spellings = [word.replaceAll("_", " "), ...(Object.hasOwn(ALSO, word) ? [ALSO[word]] : [])];
  const escaped = spellings.map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  const pattern = new RegExp(`(?<![a-z0-9])v?(?:${escaped})`);
  return (node) => pattern.test(textOf(node));
}

function show() {
  const { q, ...chosen } = Object.fromEntries(new FormData(form));
  const words = (q.toLowerCase().match(/"[^"]+"|[^\s,"]+/g) || []).map((word) => matcher(word.replaceAll('"', "")));
  const has = (node, keys) => keys.every((key) => !chosen[key] || node.dataset[key] === chosen[key]);
  const ofFindings = ["check", "severity", "outcome", "age"];
  const asksForFindings = ofFindings.some((key) => chosen[key]);
  const isFiltered = words.length > 0 || Object.values(chosen).some(Boolean);
  const hide = (node, fits) => node.hidden === fits && (node.hidden = !fits);

  const found = new Set(
    findings.filter((node) => has(node, ["supervisor", ...ofFindings]) && (!chosen.state || statesOf.get(node).includes(chosen.state)) && words.every((fits) => fits(node))),
  );
  const writes = [...found].filter((node) => node.matches(".writes"));
  for (const node of findings) hide(node, found.has(node) && (view !== "approve" || node.matches(".writes")));
  for (const node of clusters) {
    const own = bearing.get(node);
    const byWords = words.every((fits) => fits(node) || (!knownNames.has(q.trim().toLowerCase()) && own.some((each) => pathsOf(each).length === 1 && fits(each))));
    hide(node, has(node, ["supervisor", "state"]) && byWords && (!asksForFindings || own.some((each) => has(each, ofFindings))));
  }
  const busy = new Set([...found, ...clusters.filter((node) => !node.hidden)].map((node) => node.dataset.supervisor));
  for (const node of supervisors) {
    hide(node, has(node, ["supervisor"]) && (busy.has(node.dataset.supervisor) || (!asksForFindings && !chosen.state && words.every((fits) => fits(node)))));
  }
  for (const node of all(".entry")) hide(node, node.dataset.members.split(" ").some((id) => found.has(byId(id))));
  // What was not read may hold the very thing that is searched for.
  for (const node of all(".trouble")) hide(node, !chosen.supervisor || JSON.parse(node.dataset.supervisors).includes(chosen.supervisor));
  for (const node of all(".member")) hide(node, has(node, ["supervisor"]) && words.every((fits) => fits(node)));
  for (const node of all(".group")) hide(node, Boolean(node.querySelector("ul > li:not([hidden])")));

  const visible = (nodes) => nodes.filter((node) => !node.hidden);
  const counts = { clusters: visible(clusters).length, findings: found.size, approve: writes.length, supervisors: visible(supervisors).length };
  const sections = view === "overview" && isFiltered ? ["overview", "clusters", "findings"] : SECTIONS[view];
  for (const node of all("main > [id]")) hide(node, sections.includes(node.id));
  for (const link of all("nav a")) {
    link.lastElementChild.textContent = counts[link.dataset.view] ?? "";
    link.href = address(link.dataset.view);
    link.dataset.view === view ? link.setAttribute("aria-current", "page") : link.removeAttribute("aria-current");
  }
  byId("shown").textContent = isFiltered ? `${counts.clusters} of ${clusters.length} clusters and ${found.size} of ${findings.length} findings match.` : "";
  if (isFiltered && counts.clusters <= 3) for (const node of visible(clusters)) node.open = true;
  if (view === "approve") for (const node of writes) node.open = true;
}

function address(target) {
  const state = [["view", target], ...new FormData(form)].filter(([, value]) => value);
  return `#${new URLSearchParams(state)}`;
}

function follow() {
  const fragment = location.hash.slice(1);
  if (fragment === "content") return;
  const target = byId(fragment);
  const state = new URLSearchParams(target ? "" : fragment);
  for (const field of all("[name]", form)) field.value = state.get(field.name) || "";
  for (const field of all("select", form)) field.selectedIndex = Math.max(0, field.selectedIndex);
  const wanted = target ? target.closest("main > [id]")?.id : state.get("view");
  view = Object.hasOwn(SECTIONS, wanted) ? wanted : "overview";
  byId("narrow").open ||= all("select", form).some((field) => field.value);
  show();
  if (target?.matches("details")) {
    target.open = true;
    target.scrollIntoView();
    target.firstElementChild.focus({ preventScroll: true });
  }
}

function remember() {
  history.replaceState(null, "", address(view));
  show();
}

for (const command of all(".cmd")) command.after(Object.assign(document.createElement("button"), { type: "button", className: "copy", textContent: "Copy" }));
document.addEventListener("click", async ({ target }) => {
  // What a person opens gets into the address bar, to be passed on.
  const opened = target.closest("main summary")?.parentNode;
  if (opened) history.replaceState(null, "", opened.open ? address(view) : `#${opened.id}`);
  if (!target.matches(".copy")) return;
  getSelection().selectAllChildren(target.previousElementSibling);
  try {
    await navigator.clipboard.writeText(target.previousElementSibling.textContent);
    target.textContent = "Copied";
  } catch {
    target.textContent = "Selected: press Ctrl+C";
  }
  setTimeout(() => (target.textContent = "Copy"), 2000);
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, select")) {
    event.preventDefault();
    form.elements.q.focus();
  }
});
form.addEventListener("input", remember);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", () => setTimeout(remember));
addEventListener("hashchange", follow);

// Paper cannot be clicked open. The overview prints with all its findings.
let folded = [];
addEventListener("beforeprint", () => {
  if (view === "overview") byId("approve").hidden = byId("findings").hidden = false;
  folded = all("main > :not([hidden]) details:not([open], [hidden])");
  for (const node of folded) node.open = true;
});
addEventListener("afterprint", () => {
  for (const node of folded) node.open = false;
  show();
});
form.hidden = false;
follow();
