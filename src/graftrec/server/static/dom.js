// Building elements. Text only ever enters the page as text nodes, never as markup.

export const find = (selector) => document.querySelector(selector);

/** An element from "tag.class.class", its properties, and children. Falsy children are skipped. */
export function make(name, properties, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  node.append(...children.flat().filter(Boolean));
  return node;
}

/** `label` is what a screen reader says, where the text alone would not tell buttons apart. */
export function button(text, onclick, label = null, properties = {}) {
  return make("button", { type: "button", onclick, ariaLabel: label, ...properties }, text);
}

export const remark = (text) => text && make("p.remark", {}, text);

/** A bar that is `share` of the full length, and the figure that it stands for. */
export function bar(share, figure, isAccented = false) {
  const fill = make(isAccented ? "i.accented" : "i", {});
  fill.style.width = `${100 * (share || 0)}%`;
  return make("div.bar", {}, make("span.track", {}, fill), make("span", {}, figure));
}

export function pageHeading(kind, title, ...details) {
  document.title = `${title} · graftrec explorer`;
  return make(
    "header.subject",
    {},
    make("small", {}, kind),
    make("h1", { tabIndex: -1 }, title),
    ...details,
  );
}
