// Draws the map of nodes. Names reach the page only as text nodes and titles, never as markup.
"use strict";

const MOST_LABELLED_TILES = 120;
const MOST_SMALL_TILES = 1200;
const MOST_PODS_LISTED = 400;
const STATES = { new: "New", kept: "Running", removed: "Removed", leaving: "Already being deleted" };

const byId = (id) => document.getElementById(id);
const number = (amount, decimals = 0) => amount.toLocaleString("en-US", { maximumFractionDigits: decimals });
const counted = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
const dollars = (amount) => `$${amount < 100 ? amount.toFixed(2) : number(amount)}`;
const percent = ([requested, room]) => `${room > 0 ? Math.min(100, Math.round((100 * requested) / room)) : 0}%`;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function drawTiles(nodes, select) {
  const labelled = nodes.length <= MOST_LABELLED_TILES;
  const size = labelled ? "labelled" : nodes.length <= MOST_SMALL_TILES ? "small" : "tiny";
  const groups = new Map();
  for (const node of nodes) {
    node.tile = element("button", "tile", labelled ? node.offering[0] || node.name : "");
    node.tile.title = `${node.name}\n${node.offering[0]}\nCPU ${percent(node.cpu)}, memory ${percent(node.memory)}`;
    node.tile.style.cssText = `--c:${percent(node.cpu)};--m:${percent(node.memory)}`;
    node.tile.onclick = () => select(node);
    const key = `${node.state}/${node.pool}`;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(node);
  }
  for (const members of groups.values()) {
    const { state, pool } = members[0];
    const cost = members.reduce((sum, node) => sum + node.monthly, 0);
    const facts = counted(members.length, "node") + (cost > 0 ? `, ${dollars(cost)} a month` : "");
    const grid = element("div", `grid ${size}`);
    for (const node of members) grid.append(node.tile);
    const heading = element("h3", "", element("span", "badge", STATES[state]), pool, " ", element("span", "muted", facts));
    byId("tiles").append(element("div", state, heading, grid));
  }
}

function gauge(label, className, amounts, unit, scale) {
  const fill = element("i", className);
  fill.style.width = percent(amounts);
  const [requested, room] = amounts.map((amount) => number(amount / scale, 1));
  const figures = element("span", "muted", `${requested} of ${room} ${unit}`);
  return element("div", "gauge", label, figures, element("span", "bar", fill));
}

function drawDetail(node, query) {
  const matches = ([name]) => query !== "" && name.toLowerCase().includes(query);
  const pods = [...node.pods.filter(matches), ...node.pods.filter((pod) => !matches(pod))];
  const line = (pod) => element("li", "", element(matches(pod) ? "mark" : "span", "", pod[0]), " ", element("small", "", pod[1]));
  const unlisted = pods.length - MOST_PODS_LISTED;
  const price = node.monthly === null ? "no price" : `${dollars(node.monthly)} a month`;
  byId("detail").replaceChildren(
    element("h3", "", node.name),
    element("p", "muted", [...node.offering.filter(Boolean), price].join(" · ")),
    node.why ? element("p", "", `${node.state === "removed" ? "Removed" : "Stays"}: ${node.why}`) : "",
    gauge("CPU", "cpu", node.cpu, "vCPUs", 1000),
    gauge("Memory", "memory", node.memory, "GiB", 2 ** 30),
    node.accelerators[1] > 0 ? gauge("Accelerators", "accelerators", node.accelerators, "", 1) : "",
    element("h4", "", `${counted(pods.length, "pod")}, besides daemons`),
    element("ul", "", ...pods.slice(0, MOST_PODS_LISTED).map(line), unlisted > 0 ? element("li", "muted", `and ${number(unlisted)} more`) : ""),
  );
}

function start({ nodes, unplaced }) {
  let selected = nodes[0];
  let query = "";

  function select(node) {
    selected.tile.classList.remove("selected");
    selected = node;
    selected.tile.classList.add("selected");
    drawDetail(selected, query);
  }

  function find() {
    query = byId("find").value.trim().toLowerCase();
    const matches = (name) => name.toLowerCase().includes(query);
    let pods = 0;
    const found = nodes.filter((node) => {
      const held = query === "" ? 0 : node.pods.filter(([name]) => matches(name)).length;
      // A moved pod is on two tiles, and counts where it ends up.
      if (node.state !== "removed") pods += held;
      const isFound = held > 0 || [node.name, node.pool, ...node.offering].some(matches);
      node.tile.classList.toggle("dimmed", !isFound);
      return isFound;
    });
    const lost = query === "" ? 0 : unplaced.filter(matches).length;
    const counts = [pods > 0 && counted(pods, "pod"), counted(found.length, "node"), lost > 0 && `${counted(lost, "pod")} with no place`];
    byId("found").textContent = counts.filter(Boolean).join(", ");
    select(found.length === 0 || found.includes(selected) ? selected : found[0]);
  }

  drawTiles(nodes, select);
  byId("find").value = new URLSearchParams(location.hash.slice(1)).get("find") ?? "";
  byId("find").oninput = find;
  find();
  byId("node-map").hidden = false;
  if (query !== "") byId("nodes").scrollIntoView();
}

if (byId("node-data")) start(JSON.parse(byId("node-data").textContent));
