// Requests to the server. Each failure becomes an Error whose message can be shown as it is.

import { sentence } from "./format.js";

const PATIENCE_SECONDS = 60;

export class TokenError extends Error {}

// The token lasts as long as the tab, and never enters the address.
export const token = {
  get: () => sessionStorage.getItem("graftrec token"),
  set: (text) => sessionStorage.setItem("graftrec token", text.trim()),
};

let requests = new AbortController();

/** Drop the requests of a view that was left, so that the server can skip them. */
export function cancelRequests() {
  requests.abort();
  requests = new AbortController();
}

export const get = (path, query = {}) => send(`${path}?${new URLSearchParams(query)}`, {});

export const post = (path, body) => send(path, { method: "POST", body: JSON.stringify(body) });

async function send(path, options) {
  const signal = AbortSignal.any([requests.signal, AbortSignal.timeout(1000 * PATIENCE_SECONDS)]);
  let response, text;
  try {
    response = await fetch(path, { ...options, signal, headers: headers() });
    text = await response.text();
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Error(
      error.name === "TimeoutError"
        ? `The server did not answer within ${PATIENCE_SECONDS} seconds.`
        : "The server cannot be reached. It may have stopped.",
    );
  }
  if (response.status === 401) throw new TokenError("The server did not accept the token.");
  const content = parse(text);
  if (response.ok && content) return content;
  throw new Error(
    sentence(`${content?.detail ?? `the server failed, with status ${response.status}.`}`),
  );
}

function headers() {
  // A header holds bytes, and the server compares those of UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token.get() ?? ""));
  return { "Content-Type": "application/json", ...(bytes && { Authorization: `Bearer ${bytes}` }) };
}

/** The JSON, or null for a proxy's error page. Ids become text, as 19 digits would be rounded. */
function parse(text) {
  const isNumericId = (key, value) => ["item", "user"].includes(key) && typeof value === "number";
  try {
    return JSON.parse(text, (key, value, raw) =>
      isNumericId(key, value) ? (raw?.source ?? `${value}`) : value,
    );
  } catch {
    return null;
  }
}
