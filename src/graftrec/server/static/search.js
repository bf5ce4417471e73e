// The search box, a combobox: arrows move among the matches, Enter takes one, Escape closes.

import { current, endingWith, go } from "./address.js";
import { get } from "./api.js";
import { find, make } from "./dom.js";
import { count, number } from "./format.js";
import { described, facts, nameOf } from "./items.js";

const FIRST = 8,
  MOST = 1000,
  TYPING_MS = 120;
const PROMPTS = { user: "Find a user", item: "Find an item", visitor: "Add an item" };

const form = find("#search"),
  input = find("#search input"),
  popup = find("#search .popup");
const status = find("#search [role=status]"),
  list = find("#matches");
let latest = 0,
  typing,
  active = 0;

export function showSearch(view) {
  if (input.ariaLabel !== PROMPTS[view]) clear();
  input.ariaLabel = PROMPTS[view];
  input.placeholder = `${PROMPTS[view]}…`;
  form.elements.list.hidden = view !== "visitor";
}

function choose(id) {
  const chosen = form.elements.list.value;
  clear();
  go(current().view === "visitor" ? { [chosen]: endingWith(chosen, id) } : { id });
}

const option = (onclick, ...content) => make("li", { role: "option", onclick }, ...content);

/** The number of matches, and options for the best `k`. */
async function matches(text, k) {
  const kind = current().view === "user" ? "user" : "item";
  const { total, found } = await get("explore/search", { kind, text, k });
  const options =
    kind === "item"
      ? (await described(found)).map((item) =>
          option(() => choose(item.item), make("span.name", {}, nameOf(item)), facts(item)),
        )
      : found.map(({ user, likes }) =>
          option(
            () => choose(user),
            make("span.name", {}, user),
            make("span.facts", {}, count(likes, "like")),
          ),
        );
  if (total > k && k < MOST) {
    options.push(
      option(() => search(Math.min(4 * k, MOST), k), make("span.more", {}, "Show more")),
    );
  }
  // Someone whose first events were posted since the fit is not among the model's users yet.
  if (kind === "user" && text && !found.some(({ user }) => user === text)) {
    options.push(option(() => choose(text), make("span.more", {}, `Open “${text}” as a new user`)));
  }
  const shown = total > k ? `${number(k)} of ` : "";
  return [total ? shown + count(total, "match", "matches") : "No match.", options];
}

/** Show the matches, and return whether they are still the latest. */
async function search(k = FIRST, first = 0) {
  const mine = close();
  show("Searching…", first ? [...list.children] : []);
  const [summary, options] = await matches(input.value.trim(), k).catch((error) => [
    error.message,
    [],
  ]);
  if (mine !== latest) return false;
  show(summary, options);
  activate(first);
  return true;
}

function show(summary, options) {
  options.forEach((each, at) => {
    each.id = `match-${at}`;
  });
  status.textContent = summary;
  list.replaceChildren(...options);
  popup.hidden = false;
  input.ariaExpanded = true;
}

function activate(place) {
  const options = [...list.children];
  if (!options.length) return;
  active = (place + options.length) % options.length;
  options.forEach((each, at) => {
    each.ariaSelected = at === active;
  });
  input.setAttribute("aria-activedescendant", options[active].id);
  options[active].scrollIntoView({ block: "nearest" });
}

/** Hide the matches, and disown any search under way. Returns the number of the next. */
function close() {
  clearTimeout(typing);
  popup.hidden = true;
  input.ariaExpanded = false;
  input.removeAttribute("aria-activedescendant");
  return ++latest;
}

function clear() {
  input.value = "";
  close();
}

input.oninput = () => {
  close();
  show("Searching…", []);
  typing = setTimeout(search, TYPING_MS);
};
input.onclick = () => search();
input.onblur = close;
popup.onmousedown = (event) => event.preventDefault(); // The box keeps the focus.

input.onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Escape") close();
  if (!step) return;
  event.preventDefault();
  if (popup.hidden) search();
  else activate(active + step);
};

form.onsubmit = async (event) => {
  event.preventDefault();
  const hasMatches = input.hasAttribute("aria-activedescendant");
  if (hasMatches || (input.value.trim() && (await search()))) list.children[active]?.click();
};
