// The picks for a user or a visitor, and their categories beside those of that person's likes.

import { post } from "./api.js";
import { bar, make, remark } from "./dom.js";
import { count, number } from "./format.js";
import { panel } from "./panel.js";
import { basisOf, picksPanel } from "./picks.js";

/** The two panels. `request` says whom the list is for, as /recommend takes it. */
export function recommendations(model, request, { explain = basisOf, actions } = {}) {
  const mix = make("div", { hidden: true });
  function onListed(items) {
    mix.hidden = !model.category || !items.length;
    if (!mix.hidden) mix.replaceChildren(mixPanel(model.category, request, items));
  }
  return [
    picksPanel("picks", "Picks", { path: "recommend", request, explain, actions, onListed }),
    mix,
  ];
}

function mixPanel(column, { user, history = [], cart = [] }, items) {
  return panel("mix", `Mix by ${column}`, async () => {
    const picks = items.map((each) => each.item);
    const mix = await post("explore/mix", { user, liked: [...history, ...cart], picks });
    const share = (size, total, noun, isAccented) =>
      total > 0 && bar(size / total, `${number(size)} of ${count(total, noun)}`, isAccented);
    const row = (each) =>
      make(
        "div.bars",
        {},
        make("b", {}, each.name),
        share(each.likes, mix.likes, user ? "like" : "choice", false),
        share(each.picks, mix.picks, "pick", true),
      );
    return mix.values.length ? mix.values.map(row) : [remark("None of these items has a value.")];
  });
}
