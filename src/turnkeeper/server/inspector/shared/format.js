// Writes numbers, times and names for people.

import { h } from "./dom.js";

const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const UNITS = [["day", 86_400], ["hour", 3600], ["minute", 60]];
const WEEK = 7 * 86_400;

export const number = (value) => value.toLocaleString();
export const plural = (count, noun, nouns = `${noun}s`) => `${number(count)} ${count === 1 ? noun : nouns}`;
export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll(/[_-]/g, " ");

const time = (at, text) => h("time", { datetime: at, title: new Date(at).toString() }, text);

export const when = (at) => time(at, new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }));

export function ago(at) {
  const seconds = (Date.now() - new Date(at)) / 1000;
  if (seconds > WEEK) return time(at, new Date(at).toLocaleDateString([], { dateStyle: "medium" }));
  const [unit, size] = UNITS.find(([, length]) => seconds >= length) ?? [];
  return time(at, unit ? RELATIVE.format(-Math.floor(seconds / size), unit) : "just now");
}
