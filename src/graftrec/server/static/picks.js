// A ranked list of items under the rules, with the reason for each and where the rules moved it.

import { current } from "./address.js";
import { post } from "./api.js";
import { button, make, remark } from "./dom.js";
import { sentence } from "./format.js";
import { described, itemRow } from "./items.js";
import { panel } from "./panel.js";
import { ruleFields } from "./rules.js";

const FIRST = 10;
const MOST = 100; // The server gives no reasons for longer lists.

const BASES = {
  history: "Best first, from what they liked.",
  attributes: "From the user's attributes, since they have no likes.",
  links: "From the people that the user is linked to, since they have no likes.",
  popularity: "Not personal: these are the most popular items.",
};

/** What a list from /recommend rests on. */
export const basisOf = (answer) => BASES[answer.basis];

/**
 * A panel with the answer of `path` to `request`. `explain(answer)` gives its first line,
 * `actions(item)` each entry's buttons, and `onListed(items)` hears of each list that loads.
 */
export function picksPanel(id, title, { path, request, explain, actions = () => [], onListed }) {
  const rules = ruleFields(current(), path),
    hasRules = Object.keys(rules).length > 0;

  return panel(id, title, async (reload, k = FIRST) => {
    const [answer, unruled] = await Promise.all([
      post(path, { ...request, ...rules, k, why: true }),
      hasRules && post(path, { ...request, k: MOST }),
    ]);
    const items = await described(answer.items);
    onListed?.(items);
    const notes = answer.notes.map((note) => make("p.note", {}, sentence(note)));
    if (!items.length) {
      return [
        remark(
          unruled.items?.length
            ? "No item meets the rules."
            : "The model has no item to list here.",
        ),
        ...notes,
      ];
    }
    const row = (item, place) =>
      itemRow(
        item,
        make("p.why", {}, item.why),
        unruled && movement(item, place, unruled.items),
        ...actions(item),
      );
    return [
      remark(explain(answer)),
      ...notes,
      make("ol.rows.ranked", {}, items.map(row)),
      moreButton(id, items.length === k && k < MOST, () => reload(Math.min(2 * k, MOST))),
    ];
  });
}

export const moreButton = (id, hasMore, onclick) =>
  hasMore && button("Show more", onclick, null, { id: `${id}-more`, className: "more" });

function movement(item, place, unruled) {
  const before = unruled.findIndex((each) => each.item === item.item);
  if (before === place) return null;
  const title = "Its place without the rules";
  if (before < 0) return make("mark", { title }, `↑ from beyond ${unruled.length}`);
  return make(
    before > place ? "mark" : "mark.plain",
    { title },
    `${before > place ? "↑" : "↓"} from ${before + 1}`,
  );
}
