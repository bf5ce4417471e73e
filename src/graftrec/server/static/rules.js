// Business rules: as the address spells them, as the server takes them, and as chips.

import { go, without } from "./address.js";
import { button, find, make } from "./dom.js";

const OPERATORS = {
  "=": "is",
  "!=": "is not",
  "<": "is below",
  "<=": "is at most",
  ">": "is above",
  ">=": "is at least",
};
const DATE_OPERATORS = { "<": "is before", "<=": "is up to", ">": "is after", ">=": "is from" };

export const operatorName = (operator, isDate) =>
  (isDate && DATE_OPERATORS[operator]) || OPERATORS[operator];

/** "price<12" as its column, operator and value. */
function parts(rule) {
  const [, column = rule, operator = "", value = ""] =
    rule.match(/^(.*?)(!=|<=|>=|=|<|>)(.*)$/s) ?? [];
  return [column.trim(), operator, value];
}

/** "brand=2" or "price<12:1.5" as its text and its number. */
function withNumber(rule, separator) {
  const at = rule.lastIndexOf(separator);
  return at < 0 ? [rule, "?"] : [rule.slice(0, at), rule.slice(at + 1)];
}

export const ruleColumns = (state) =>
  [...state.where, ...state.max_per, ...state.boost].map((rule) => parts(rule)[0]);

/** The fields that the rules add to a request for `path`. */
export function ruleFields(state, path) {
  const kinds = Object.keys(WORDING).filter((kind) => state[kind].length);
  const fields = Object.fromEntries(kinds.map((kind) => [kind, state[kind]]));
  return path === "recommend" && state.diversify.length ? { ...fields, diversify: true } : fields;
}

/** The list with `rule` added. A cap or a boost takes the place of one with another number. */
export function withRule(rules, kind, rule) {
  const separator = { max_per: "=", boost: ":" }[kind];
  const subject = (text) => (separator ? withNumber(text, separator)[0] : text);
  return [...rules.filter((each) => subject(each) !== subject(rule)), rule];
}

function condition(rule) {
  const [column, operator, value] = parts(rule);
  return `${column} ${operatorName(operator, /^\d{4}-\d/.test(value)) ?? ""} ${value.replaceAll("|", " or ")}`;
}

const WORDING = {
  where: (rule) => ["Filter", condition(rule)],
  max_per(rule) {
    const [column, most] = withNumber(rule, "=");
    return ["Cap", `${most} per ${column}`];
  },
  boost(rule) {
    const [text, factor] = withNumber(rule, ":");
    return [`Boost ×${factor}`, condition(text)];
  },
};

/** Fill the bar of rules. `onAdd` opens the editor. */
export function showRules(state, model, onAdd) {
  const chip = (kind, rule) => {
    const [label, text] = WORDING[kind](rule);
    return make(
      "span.chip",
      {},
      make("b", {}, label),
      text,
      button("×", () => go({ [kind]: without(kind, rule) }), `Remove the rule: ${label} ${text}`),
    );
  };
  const chips = Object.keys(WORDING).flatMap((kind) => state[kind].map((rule) => chip(kind, rule)));
  const clear = () => go({ where: [], max_per: [], boost: [], diversify: [] });
  const isDiverse = state.diversify.length > 0;
  const diversify = make("input", {
    id: "diversify",
    type: "checkbox",
    checked: isDiverse,
    onchange: () => go({ diversify: isDiverse ? [] : ["true"] }),
  });
  find("#rules").replaceChildren(
    ...[
      model.columns.length
        ? button("+ Add a rule", onAdd, "Add a rule", { id: "add-rule" })
        : make("small", {}, "Rules need an item table."),
      (model.can_diversify || isDiverse) &&
        state.view !== "item" &&
        make(
          "label.chip",
          { title: "Match the person's own mix of categories" },
          diversify,
          "Diversify",
        ),
      ...chips,
      chips.length > 1 && button("Clear rules", clear, null, { id: "clear-rules" }),
    ].filter(Boolean),
  );
}
