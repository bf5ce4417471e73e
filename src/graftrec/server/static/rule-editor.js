// The dialog that writes a rule from the item table's own columns and values.

import { current, go } from "./address.js";
import { get } from "./api.js";
import { find, make } from "./dom.js";
import { count, number } from "./format.js";
import { operatorName, withRule } from "./rules.js";

const CHOICES = 20; // Further values are suggested as one types.
const PURPOSES = {
  where: "List only the items that meet a condition.",
  max_per: "Limit how many items of a list may share a value.",
  boost: "Multiply the scores of the items that meet a condition. A factor below 1 demotes them.",
};

const dialog = find("dialog"),
  form = find("#rule"),
  fields = form.elements;
let model;

export function openRuleEditor(about) {
  model = about;
  fields.column.replaceChildren(...model.columns.map(({ name }) => new Option(name, name)));
  showKind();
  showColumn();
  dialog.showModal();
}

function showKind() {
  find("#rule-purpose").textContent = PURPOSES[fields.kind.value];
  for (const part of form.querySelectorAll("[data-kinds]")) {
    part.hidden = !part.dataset.kinds.includes(fields.kind.value);
    if (part.control) part.control.disabled = part.hidden; // Or it could fail validation unseen.
  }
}

async function showColumn() {
  const { name, kind } = model.columns[fields.column.selectedIndex];
  const isOrdered = ["number", "date"].includes(kind);
  const operators = isOrdered ? ["<", "<=", ">", ">=", "=", "!="] : ["=", "!="];
  fields.operator.replaceChildren(
    ...operators.map((each) => new Option(operatorName(each, kind === "date"), each)),
  );
  Object.assign(fields.value, {
    value: "",
    placeholder: "",
    type: kind === "date" ? "date" : "text",
  });
  find("#rule-choices").replaceChildren();
  find("#rule-values").replaceChildren();
  say("");
  try {
    const { values, range } = await get("explore/values", { column: name });
    if (fields.column.value !== name) return;
    const choice = ([value, items]) =>
      make(
        "label.chip",
        {},
        make("input", { type: "checkbox", name: "choice", value }),
        value,
        make("small", {}, number(items)),
      );
    const hint = isOrdered
      ? range && `Its values run from ${range[0]} to ${range[1]}.`
      : "Type a whole value.";
    const hasChoices = !isOrdered && kind !== "text";
    find("#rule-choices").replaceChildren(
      ...(hasChoices ? values.slice(0, CHOICES).map(choice) : [make("small", {}, hint)]),
    );
    find("#rule-values").replaceChildren(...values.map(([value]) => new Option(value)));
    fields.value.placeholder = hasChoices ? "Type, or tick below" : "";
  } catch (error) {
    say(error.message, true);
  }
}

/** The condition as it stands, such as "brand=acme|zeta", or null while it has no value. */
function condition() {
  const values = [...new FormData(form).getAll("choice"), fields.value.value.trim()].filter(
    Boolean,
  );
  if (fields.kind.value === "max_per" || !values.length) return null;
  return fields.column.value + fields.operator.value + values.join("|");
}

function say(text, isError = false) {
  Object.assign(fields.preview, { value: text, className: isError ? "refused" : "" });
}

/** Show how many items meet the condition, and return whether the server could read it. */
async function preview() {
  const rule = condition();
  if (!rule) return say("");
  const answer = await get("explore/rule", { rule }).catch((error) => error);
  if (rule !== condition()) return false;
  const isError = answer instanceof Error;
  say(
    isError ? answer.message : `Matches ${number(answer.items)} of ${count(model.items, "item")}.`,
    isError,
  );
  return !isError;
}

form.oninput = ({ target }) => {
  if (target.name === "kind") showKind();
  if (target.name === "column") showColumn();
  else preview();
};

form.onsubmit = async (event) => {
  event.preventDefault();
  const kind = fields.kind.value;
  if (kind !== "max_per" && !condition()) return say("Give a value.", true);
  if (kind !== "max_per" && !(await preview())) return;
  const rule = {
    where: condition(),
    max_per: `${fields.column.value}=${fields.most.valueAsNumber}`,
    boost: `${condition()}:${fields.factor.valueAsNumber}`,
  }[kind];
  dialog.close();
  go({ [kind]: withRule(current()[kind], kind, rule) });
};

fields.cancel.onclick = () => dialog.close();
