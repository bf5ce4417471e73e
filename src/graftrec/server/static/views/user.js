// A known user: their picks, beside everything that they did.

import { get } from "../api.js";
import { button, make, pageHeading, remark } from "../dom.js";
import { count, joined, number } from "../format.js";
import { described, itemRow } from "../items.js";
import { panel } from "../panel.js";
import { recommendations } from "../recommendations.js";

const PAGE = 10;

export function userView({ id }, model) {
  if (!id) {
    return [
      pageHeading(
        "Users",
        "No users",
        remark("This model learned from anonymous sessions. Try a visitor."),
      ),
    ];
  }
  const [picks, mix] = recommendations(model, { user: id });
  return [
    pageHeading("User", id),
    make("div.columns", {}, picks, make("div.stack", {}, historyPanel(id), mix)),
  ];
}

function historyPanel(user) {
  return panel("history", "History", async (reload, page = 1) => {
    const { total, liked, items } = await get("explore/history", {
      user,
      offset: (page - 1) * PAGE,
      k: PAGE,
    });
    if (!total) return [remark("The model has no events of this user.")];
    return [
      remark(
        `${count(total, "item")}, ${liked === total ? "all" : number(liked)} liked. Latest first.`,
      ),
      make("ul.rows", {}, (await described(items, 0)).map(historyRow)),
      total > PAGE && pager(page, Math.ceil(total / PAGE), reload),
    ];
  });
}

function historyRow(item) {
  const what = joined(
    item.rating !== null && `rated ${item.rating}`,
    item.type,
    item.events > 1 && count(item.events, "event"),
  );
  return itemRow(
    item,
    null,
    !item.is_liked && make("mark.warning", {}, "not liked"),
    (item.day || what) &&
      make("small.when", {}, make("span", {}, item.day), make("span", {}, what)),
  );
}

function pager(page, pages, reload) {
  const input = make("input", {
    id: "page",
    type: "number",
    min: 1,
    max: pages,
    value: page,
    required: true,
  });
  function onsubmit(event) {
    event.preventDefault();
    reload(input.valueAsNumber);
  }
  return make(
    "form.pager",
    { onsubmit },
    button("Newer", () => reload(page - 1), null, { id: "newer", disabled: page <= 1 }),
    make("label", {}, "Page ", input, ` of ${number(pages)}`),
    button("Older", () => reload(page + 1), null, { id: "older", disabled: page >= pages }),
  );
}
