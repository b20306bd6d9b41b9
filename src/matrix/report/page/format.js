// Words figures exactly as support/units.cpp does.

// toFixed rounds an exact tie upwards, and C++ to the even digit.
function fixed(value, digits) {
  if (Math.abs(value * 2 ** (digits + 1)) % 2 !== 1) return value.toFixed(digits);
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits, useGrouping: false };
  return value.toLocaleString("en-US", { ...options, roundingMode: "halfEven" });
}

export function formatBytes(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  if (bytes < 999_950) return `${fixed(bytes / 1e3, 1)} kB`;
  if (bytes < 999_950_000) return `${fixed(bytes / 1e6, 1)} MB`;
  return `${fixed(bytes / 1e9, 2)} GB`;
}

export function formatByteChange(change) {
  return change === 0 ? "0 B" : (change > 0 ? "+" : "-") + formatBytes(Math.abs(change));
}

const counts = new Intl.NumberFormat("en-US");
export const formatCount = (count) => counts.format(count);
export const countOf = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

export function formatRatio(ratio) {
  if (ratio >= 2) return `${fixed(ratio, 2)}×`;
  const percent = fixed(Math.abs((ratio - 1) * 100), 1);
  return percent === "0.0" ? "0.0%" : `${ratio > 1 ? "+" : "-"}${percent}%`;
}

export function timePhrase(ratio) {
  if (ratio >= 2) return `takes ${fixed(ratio, 2)} times as long`;
  const change = formatRatio(ratio);
  return change === "0.0%"
    ? "takes the same time"
    : `takes ${change.slice(1)} ${ratio > 1 ? "longer" : "less time"}`;
}

export function formatInterval({ ratio, low, high }) {
  return formatRatio(ratio) + (low === high ? "" : ` (${formatRatio(low)} to ${formatRatio(high)})`);
}

// The unit that suits a time, and the microseconds in it.
export function timeUnit(microseconds) {
  if (microseconds < 999.5) return ["µs", 1];
  return microseconds < 999_500 ? ["ms", 1e3] : ["s", 1e6];
}

const threeDigits = new Intl.NumberFormat("en-US", {
  minimumSignificantDigits: 3,
  maximumSignificantDigits: 3,
});
export function formatTime(microseconds) {
  const [unit, size] = timeUnit(microseconds);
  return `${threeDigits.format(microseconds / size)} ${unit}`;
}

export function listed(words, atMost = 4) {
  if (words.length < 2) return words[0] ?? "";
  const leading = words.length > atMost ? atMost - 1 : words.length - 1;
  const last = words.length > atMost ? `${formatCount(words.length - leading)} more` : words.at(-1);
  return `${words.slice(0, leading).join(", ")} and ${last}`;
}

export const shortened = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

// Puts 8.9 before 8.10, and sm_90 before sm_100.
export const naturally = new Intl.Collator("en-US", { numeric: true }).compare;
