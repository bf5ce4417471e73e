// An item: its substitutes beside its complements, and the users likeliest to take it up.

import { addressWith, endingWith, go } from "../address.js";
import { post } from "../api.js";
import { bar, button, make, pageHeading, remark } from "../dom.js";
import { percent } from "../format.js";
import { described, facts, nameOf } from "../items.js";
import { panel } from "../panel.js";
import { moreButton, picksPanel } from "../picks.js";

const COLUMNS = 20,
  FIRST_USERS = 10,
  MOST_USERS = 1000;

export async function itemView({ id }, model) {
  const [item] = await described([{ item: id }], COLUMNS);
  if (!item.is_known)
    return [pageHeading("Item", id, remark("The model does not know this item."))];
  const similar = (kind, title, meaning) =>
    picksPanel(kind, title, {
      path: "similar",
      request: { item: id, kind },
      explain: () => meaning,
    });
  const addTo = (list) => () => go({ view: "visitor", id: null, [list]: endingWith(list, id) });
  return [
    pageHeading(
      `Item · ${item.popularity ? `liked by ${percent(item.popularity)} of people` : "no likes yet"}`,
      nameOf(item),
      facts(item),
      make(
        "div.actions",
        {},
        button("Click as the visitor", addTo("click")),
        button("Add to the cart", addTo("cart")),
      ),
    ),
    make(
      "div.columns.three",
      {},
      similar("alike", "Alike", "Substitutes: what to offer in its place."),
      similar("together", "Together", "Complements: what to offer with it."),
      model.users > 0 && audiencePanel(id),
    ),
  ];
}

function audiencePanel(item) {
  return panel("audience", "Audience", async (reload, k = FIRST_USERS) => {
    const { users } = await post("audience", { item, k });
    if (!users.length) return [remark("No user is left to offer it to.")];
    const row = ({ user, score }) =>
      make(
        "li",
        {},
        make(
          "div.body",
          {},
          make("a.name", { href: addressWith({ view: "user", id: user }) }, user),
          bar(score / users[0].score, percent(score), true),
        ),
      );
    return [
      remark("Each user’s chance to like it."),
      make("ol.rows.ranked", {}, users.map(row)),
      moreButton("audience", users.length === k && k < MOST_USERS, () =>
        reload(Math.min(2 * k, MOST_USERS)),
      ),
    ];
  });
}
