// A visitor whom you play: their clicks in order, their cart, and the picks that follow.

import { endingWith, go, without } from "../address.js";
import { button, make, pageHeading, remark } from "../dom.js";
import { count, joined } from "../format.js";
import { described, fullName, itemRow } from "../items.js";
import { panel } from "../panel.js";
import { basisOf } from "../picks.js";
import { recommendations } from "../recommendations.js";

export function visitorView({ click: clicks, cart }, model) {
  const request = { ...(clicks.length && { history: clicks }), ...(cart.length && { cart }) };
  function explain(answer) {
    if (!answer.personal) return basisOf(answer);
    return cart.length ? "What goes with the cart." : "What the visitor may want next.";
  }
  const [picks, mix] = recommendations(model, request, { explain, actions });
  const summary = joined(
    clicks.length && count(clicks.length, "click"),
    cart.length && `${cart.length} in the cart`,
  );
  return [
    pageHeading(
      "Visitor",
      summary || "A new visitor",
      remark("Nothing that you do here is stored or changes the model."),
      make(
        "div.actions",
        {},
        button("Start over", () => go({ click: [], cart: [] }), null, { disabled: !summary }),
      ),
    ),
    make(
      "div.columns",
      {},
      picks,
      make("div.stack", {}, clicksPanel(clicks), cartPanel(cart), mix),
    ),
  ];
}

function actions(item) {
  const add = (list, text, label) =>
    button(text, () => go({ [list]: endingWith(list, item.item) }), label);
  return [
    add("click", "+ Click", `Click ${fullName(item)}`),
    add("cart", "+ Cart", `Put in the cart: ${fullName(item)}`),
  ];
}

const removeButton = (list, item) =>
  button("×", () => go({ [list]: without(list, item.item) }), `Remove ${fullName(item)}`, {
    title: "Remove",
  });

const itemsOf = (ids) =>
  described(
    ids.map((item) => ({ item })),
    0,
  );

function clicksPanel(clicks) {
  const move = (item, from, step, symbol, direction) =>
    button(
      symbol,
      () => go({ click: without("click", item.item).toSpliced(from + step, 0, item.item) }),
      `Move ${direction}: ${fullName(item)}`,
      {
        id: `${direction}-${item.item}`,
        title: `Move ${direction}`,
        disabled: !(from + step in clicks),
      },
    );
  const row = (item, at) =>
    itemRow(
      item,
      null,
      move(item, at, -1, "↑", "earlier"),
      move(item, at, 1, "↓", "later"),
      removeButton("click", item),
    );
  return panel("clicks", "Clicks", async () =>
    clicks.length
      ? [
          remark("In order, oldest first."),
          make("ol.rows.ranked", {}, (await itemsOf(clicks)).map(row)),
        ]
      : [remark("None yet. Search for an item, or press “+ Click” on a pick.")],
  );
}

function cartPanel(cart) {
  const row = (item) => itemRow(item, null, removeButton("cart", item));
  return panel("cart", "Cart", async () =>
    cart.length
      ? [make("ul.rows", {}, (await itemsOf(cart)).map(row))]
      : [remark("Empty. With a cart, the picks are what goes with it.")],
  );
}
