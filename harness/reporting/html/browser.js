"use strict";
// Text from models and users enters the page through `append`, which never parses it.
const { replies, thumbnails } = JSON.parse(document.getElementById("data").textContent);
const [filters, count, cards, more] = ["filters", "count", "cards", "more"].map((id) => document.getElementById(id));
const PAGE = 20;
const tests = [];
let matching = [];

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function addFilter(name, control, test) {
  control.setAttribute("aria-label", name);
  control.addEventListener("input", filter);
  filters.append(element("label", "", name, control));
  tests.push(test);
}

function addChoice(name, valueOf) {
  const counts = new Map();
  for (const value of replies.map(valueOf)) if (value !== undefined) counts.set(value, (counts.get(value) ?? 0) + 1);
  const values = [...counts.keys()].sort();
  const select = element("select", "", new Option("all"));
  for (const value of values) select.append(new Option(`${value} (${counts.get(value)})`, value));
  addFilter(name, select, (reply) => !select.selectedIndex || valueOf(reply) === values[select.selectedIndex - 1]);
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
      element("span", `badge ${reply.outcome}`, reply.outcome), " ", element("b", "", reply.id), " ",
      element("span", "aside", reply.tags.map(([, value]) => value).join(" · "))),
    element("p", "prompt", reply.prompt),
    element("div", "answer",
      element("p", "reply", reply.reply),
      ...facts.map(([name, text]) => element("p", "", element("span", "aside", `${name}: `), text))),
  );
}

function showMore() {
  cards.append(...matching.slice(cards.children.length, cards.children.length + PAGE).map(card));
  more.hidden = cards.children.length === matching.length;
}

function filter() {
  matching = replies.filter((reply) => tests.every((test) => test(reply)));
  count.textContent = `${matching.length.toLocaleString("en")} of ${replies.length.toLocaleString("en")} replies`;
  cards.replaceChildren();
  showMore();
}

addChoice("outcome", (reply) => reply.outcome);
for (const tag of new Set(replies.flatMap((reply) => reply.tags.map(([name]) => name)))) {
  addChoice(tag, (reply) => reply.tags.find(([name]) => name === tag)?.[1]);
}
const search = Object.assign(element("input"), { type: "search" });
addFilter("containing", search, (reply) =>
  [reply.id, reply.prompt, reply.reply].some((text) => text.toLowerCase().includes(search.value.toLowerCase())));
more.addEventListener("click", showMore);
filter();
