// Numbers and sentences as people read them.

export const number = (value) => value.toLocaleString("en");

export const count = (size, noun, plural = `${noun}s`) =>
  `${number(size)} ${size === 1 ? noun : plural}`;

export const percent = (share) =>
  share.toLocaleString("en", {
    style: "percent",
    minimumSignificantDigits: 2,
    maximumSignificantDigits: 2,
  });

/** The server's messages start in lower case, to follow "error:". */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const joined = (...parts) => parts.filter(Boolean).join(" · ");
