// The form for the server's token.

import { make, remark } from "../dom.js";

export function signInView(wasRefused, onToken) {
  const input = make("input", { id: "token", type: "password", required: true });
  function onsubmit(event) {
    event.preventDefault();
    onToken(input.value);
  }
  return [
    make(
      "form.card.sign-in",
      { onsubmit },
      make("h1", {}, "Sign in"),
      remark("This server was started with a token. The page keeps it until you close this tab."),
      wasRefused && make("p.error", { role: "alert" }, "That token is wrong."),
      make("label", {}, "Token", input),
      make("button.primary", {}, "Open"),
    ),
  ];
}
