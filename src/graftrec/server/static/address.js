// The address holds all that is on screen, so that reload, Back and a shared link restore it:
// #item?id=42&click=7&click=9&cart=3&where=price<12&max_per=brand=2&boost=sale=true:1.5

const VIEWS = ["user", "item", "visitor", "model"];
const LISTS = ["click", "cart", "where", "max_per", "boost", "diversify"];

export function current() {
  const [view, ...query] = location.hash.slice(1).split("?");
  const parameters = new URLSearchParams(query.join("?"));
  const values = (name) => [...new Set(parameters.getAll(name).filter((text) => text.trim()))];
  return {
    view: VIEWS.includes(view) ? view : null,
    id: values("id")[0] ?? null,
    ...Object.fromEntries(LISTS.map((name) => [name, values(name)])),
  };
}

/** The present address, with these changes. The visitor and the rules follow from view to view. */
export function addressWith(changes) {
  const state = { ...current(), ...changes };
  const pairs = LISTS.flatMap((name) => state[name].map((value) => [name, value]));
  const query = `${new URLSearchParams(state.id ? [["id", state.id], ...pairs] : pairs)}`;
  return `#${state.view}${query && `?${query}`}`;
}

export function go(changes) {
  location.hash = addressWith(changes);
}

/** Fill in what the address left open, with no new step for Back. */
export function complete(changes) {
  history.replaceState(null, "", addressWith(changes));
}

export const without = (list, value) => current()[list].filter((each) => each !== value);

/** A list with `value` at its end. Adding the same again changes nothing. */
export const endingWith = (list, value) => [...without(list, value), value];
