"use strict";
// Text from models and users enters the page through `append`, which never parses it.
// The filters live in the address alone, as #place?outcome=wrong&tag.category=Age&q=text.
const { replies, thumbnails } = JSON.parse(document.getElementById("data").textContent);
const [filters, count, clear, cards, more] = ["filters", "count", "clear", "cards", "more"].map((id) => document.getElementById(id));
const PAGE = 20;
const SCOPES = new Map([["replies", ["reply"]], ["prompts", ["prompt"]], ["ids", ["id"]], ["everything", ["id", "prompt", "reply"]]]);
const choices = [];
let query, pattern, scope, matching;

const thousands = (number) => number.toLocaleString("en");
const place = (hash) => hash.slice(1).split("?")[0];

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function addControl(name, key, control, valueOf) {
  control.setAttribute("aria-label", name);
  control.addEventListener("input", () => {
    query.delete("id");
    valueOf() === undefined ? query.delete(key) : query.set(key, valueOf());
    go("replies", control === search);
  });
  filters.append(element("label", "", name, control));
  return control;
}

function addChoice(name, key, valueOf) {
  const values = [...new Set(replies.map(valueOf))].filter((value) => value !== undefined).sort();
  const select = element("select");
  choices.push({ key, valueOf, values, select });
  addControl(name, key, select, () => (select.selectedIndex ? select.value : undefined));
}

// Back undoes a whole search, and not its last letter.
function go(place, typing = false) {
  const address = `#${place}${`${query}` ? `?${query}` : ""}`;
  if (address !== location.hash) history[typing && history.state?.typing ? "replaceState" : "pushState"]({ typing }, "", address);
  show();
}

function marked(reply, field) {
  if (!pattern || !scope.includes(field)) return [reply[field]];
  return reply[field].split(pattern).map((piece, index) => (index % 2 ? element("mark", "", piece) : piece));
}

function card(reply) {
  const picture = element("div", "picture");
  if (reply.thumbnail !== null) {
    picture.append(Object.assign(new Image(), { src: thumbnails[reply.thumbnail], alt: reply.image, title: reply.image }));
  }
  const facts = [["Read as", reply.read], ["Right answer", reply.right]].filter(([, text]) => text !== null);
  return element(
    "article", "",
    picture,
    element("p", "about",
      element("span", `badge ${reply.outcome}`, reply.outcome), " ", element("b", "", ...marked(reply, "id")), " ",
      element("span", "aside", reply.tags.map(([, value]) => value).join(" · "))),
    element("p", "prompt", ...marked(reply, "prompt")),
    element("div", "answer",
      element("p", "reply", ...marked(reply, "reply")),
      ...facts.map(([name, text]) => element("p", "", element("span", "aside", `${name}: `), text))),
  );
}

function showMore() {
  const added = matching.slice(cards.children.length, cards.children.length + PAGE).map(card);
  cards.append(...added);
  more.hidden = cards.children.length === matching.length;
  more.previousElementSibling.textContent = more.hidden ? "" : `The first ${cards.children.length} are listed.`;
  // A long text opens at its first match, and a long reply otherwise at its end, where the answer is.
  for (const box of added.flatMap((card) => [...card.querySelectorAll(".prompt, .reply")])) {
    const match = box.querySelector("mark");
    box.scrollTop = match ? match.offsetTop - 24 : box.matches(".reply") ? box.scrollHeight : 0;
  }
}

function show() {
  query = new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
  const text = query.get("q") ?? "";
  if (search.value !== text) search.value = text;
  within.value = SCOPES.has(query.get("in")) ? query.get("in") : "replies";
  scope = SCOPES.get(within.value);
  pattern = text && new RegExp(`(${text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "iu");

  const found = replies.filter((reply) => !pattern || scope.some((field) => pattern.test(reply[field])));
  const passing = (some) =>
    found.filter((reply) => some.every(({ key, valueOf }) => !query.has(key) || valueOf(reply) === query.get(key)));
  for (const choice of choices) {
    const others = passing(choices.filter((other) => other !== choice));
    const counts = new Map([...choice.values, ...query.getAll(choice.key)].map((value) => [value, 0]));
    for (const value of others.map(choice.valueOf)) if (value !== undefined) counts.set(value, counts.get(value) + 1);
    choice.select.replaceChildren(
      new Option(`all (${thousands(others.length)})`, ""),
      ...[...counts].map(([value, n]) => new Option(`${value} (${thousands(n)})`, value, false, value === query.get(choice.key))),
    );
  }
  matching = passing([...choices, { key: "id", valueOf: (reply) => reply.id }]);
  count.textContent = `${thousands(matching.length)} of ${thousands(replies.length)} replies`;
  clear.hidden = !`${query}`;
  cards.replaceChildren();
  showMore();
}

const arrive = () => document.getElementById(place(location.hash))?.scrollIntoView();

addChoice("outcome", "outcome", (reply) => reply.outcome);
for (const tag of new Set(replies.flatMap((reply) => reply.tags.map(([name]) => name)))) {
  addChoice(tag, `tag.${tag}`, (reply) => reply.tags.find(([name]) => name === tag)?.[1]);
}
const search = addControl("containing", "q", Object.assign(element("input"), { type: "search" }), () => search.value || undefined);
const within = addControl("search in", "in", element("select", "", ...[...SCOPES.keys()].map((name) => new Option(name))), () => within.value);

more.addEventListener("click", showMore);
// A link to a section keeps the filters, and a link with filters of its own replaces them.
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (link.hash.includes("?")) query = new URLSearchParams(link.hash.replace(/^[^?]*/, ""));
    go(place(link.hash));
    arrive();
  });
}
addEventListener("popstate", () => {
  show();
  if (!history.state && location.hash.includes("?")) arrive();
});
addEventListener("pageshow", show); // by then the browser has put back what it remembers of the controls
show();
arrive();
