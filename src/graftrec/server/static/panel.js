// A part of the page that loads by itself. It shows its content, a loading sign or an error, and
// never what an earlier request brought.

import { button, make } from "./dom.js";

const GRACE_MS = 200; // A quicker answer needs no loading sign, which would only flicker.

const loads = new Set();

export const loadingSign = () => make("p.loading", { role: "status" }, "Loading…");

export const errorSign = (error, retry) =>
  make("div.error", { role: "alert" }, make("p", {}, error.message), button("Try again", retry));

export const grace = () =>
  new Promise((resolve) => {
    setTimeout(resolve, GRACE_MS);
  });

/** Resolves once every panel has its content, also those that others add as they load. */
export async function panelsLoaded() {
  while (loads.size) await Promise.all(loads);
}

/**
 * A titled card. `work(reload, option)` gives its content. That may call `reload(option)` to be
 * made anew, such as with a longer list.
 */
export function panel(id, title, work) {
  const heading = make("h2", { id: `${id}-heading`, tabIndex: -1 }, title);
  const body = make("div", {}, loadingSign());

  async function load(option) {
    const focused = body.contains(document.activeElement) && document.activeElement;
    const sign = setTimeout(() => body.replaceChildren(loadingSign()), GRACE_MS);
    body.inert = true;
    const content = await work(load, option).catch((error) => [
      error.name === "AbortError" ? loadingSign() : errorSign(error, () => load(option)),
    ]);
    clearTimeout(sign);
    body.replaceChildren(...content.filter(Boolean));
    body.inert = false;
    if (focused) restoreFocus(focused, heading);
  }

  const first = load().finally(() => loads.delete(first));
  loads.add(first);
  const section = make("section.card", { id }, heading, body);
  section.setAttribute("aria-labelledby", heading.id);
  return section;
}

/** Focus what took the place of `before`. If nothing did, a second Enter must press no button. */
export function restoreFocus(before, heading) {
  const twin = before.id && document.getElementById(before.id);
  (twin && !twin.disabled ? twin : heading)?.focus({ preventScroll: true });
}
