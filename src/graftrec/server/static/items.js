// Items as the page shows them: title, id and the values of a few columns.

import { addressWith, current } from "./address.js";
import { post } from "./api.js";
import { make } from "./dom.js";
import { ruleColumns } from "./rules.js";

const SHOWN_COLUMNS = 3;

/** The entries, each with what the server knows of its `item`. Columns in rules are always shown. */
export async function described(entries, most = SHOWN_COLUMNS) {
  const items = entries.map((entry) => entry.item);
  const answer = await post("explore/items", { items, columns: ruleColumns(current()), most });
  return entries.map((entry, at) => ({ ...entry, ...answer.items[at] }));
}

export const nameOf = (item) => item.title || item.item;

/** The name with the id, for a label that must tell two items of one title apart. */
export const fullName = (item) => (item.title ? `${item.title} (${item.item})` : item.item);

export function facts(item) {
  const status = item.is_known ? !item.is_available && "not on offer" : "not in the model";
  return make(
    "span.facts",
    {},
    item.title && make("code", { title: "id" }, item.item),
    status && make("mark.warning", {}, status),
    item.values.map(([column, text]) => make("span", {}, make("small", {}, column), ` ${text}`)),
  );
}

/** A list's entry. `details` go under the facts, and `side` at the far end. */
export function itemRow(item, details, ...side) {
  const href = addressWith({ view: "item", id: item.item });
  return make(
    "li",
    {},
    make("div.body", {}, make("a.name", { href }, nameOf(item)), facts(item), details),
    side.some(Boolean) && make("div.side", {}, ...side),
  );
}
