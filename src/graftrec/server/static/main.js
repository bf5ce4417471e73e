// Draws the view that the address names, whenever the address changes.

import { addressWith, complete, current } from "./address.js";
import { TokenError, cancelRequests, get, token } from "./api.js";
import { find, make } from "./dom.js";
import { errorSign, grace, loadingSign, panelsLoaded, restoreFocus } from "./panel.js";
import { openRuleEditor } from "./rule-editor.js";
import { showRules } from "./rules.js";
import { showSearch } from "./search.js";
import { itemView } from "./views/item.js";
import { modelView } from "./views/model.js";
import { signInView } from "./views/sign-in.js";
import { userView } from "./views/user.js";
import { visitorView } from "./views/visitor.js";

const VIEWS = { user: userView, item: itemView, visitor: visitorView, model: modelView };

const view = find("#view");
const lastIds = {}; // So that a tab returns to the user or the item that it showed.
let latest = 0,
  shownSubject = null;

async function draw() {
  const mine = ++latest,
    isLatest = () => mine === latest,
    focused = document.activeElement;
  const section = focused.closest("section")?.id,
    hadFocus = focused.closest("#view, #rules");
  cancelRequests();
  showTabs();
  view.inert = true;
  const overdue = grace();
  const drawing = content(isLatest).catch((error) => isLatest() && failure(error));
  if (!(await Promise.race([drawing, overdue])) && isLatest()) show([loadingSign()]);
  const nodes = await drawing;
  await Promise.race([panelsLoaded(), overdue]);
  if (!isLatest()) return;
  show(nodes);

  const subject = `${current().view} ${current().id}`;
  const isFocusLost = document.activeElement === document.body;
  if (find("#token")) find("#token").focus();
  else if (shownSubject && subject !== shownSubject) {
    scrollTo(0, 0);
    if (isFocusLost) find("h1")?.focus();
  } else if (hadFocus && isFocusLost) {
    restoreFocus(focused, document.getElementById(`${section}-heading`) ?? find("#view h2"));
  }
  shownSubject = subject;
}

function show(nodes) {
  view.replaceChildren(...nodes);
  view.inert = false;
}

async function content(isLatest) {
  // Asked each time, since the server may have taken up a new model.
  const model = await get("explore/model");
  const name = current().view ?? (model.examples.user ? "user" : "item");
  if (!isLatest()) return [];
  complete({
    view: name,
    id: name in model.examples ? (current().id ?? model.examples[name]) : null,
  });
  const state = current();
  lastIds[name] = state.id;
  showTabs();
  find("#headline").textContent = model.headline;
  find("#tools").hidden = name === "model";
  showSearch(name);
  showRules(state, model, () => openRuleEditor(model));
  return VIEWS[name](state, model);
}

function failure(error) {
  find("#tools").hidden = true;
  find("#headline").textContent = "";
  if (!(error instanceof TokenError)) return [make("div.card", {}, errorSign(error, draw))];
  return signInView(Boolean(token.get()), (text) => {
    token.set(text);
    draw();
  });
}

function showTabs() {
  for (const link of document.querySelectorAll("nav [data-view]")) {
    const name = link.dataset.view;
    link.href = addressWith({ view: name, id: lastIds[name] });
    link.ariaCurrent = name === current().view ? "page" : null;
  }
}

// The first half of a double click changes the page, and the second would hit something else.
let addressAtFirstClick;
addEventListener(
  "click",
  (event) => {
    if (event.detail <= 1) addressAtFirstClick = location.hash;
    else if (location.hash !== addressAtFirstClick) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  { capture: true },
);

find("#skip").onclick = () => find("#view h2")?.focus();
addEventListener("hashchange", draw);
draw();
