// Line icons on a 16 by 16 grid.

const PATHS = {
  search: "M7 12A5 5 0 1 0 7 2a5 5 0 0 0 0 10Zm3.6-1.4L14 14",
  user: "M8 8a2.75 2.75 0 1 0 0-5.5A2.75 2.75 0 0 0 8 8Zm-5 6c.3-2.3 2.3-3.6 5-3.6s4.7 1.3 5 3.6",
  chat: "M3.5 2.5h9A1.5 1.5 0 0 1 14 4v6a1.5 1.5 0 0 1-1.5 1.5H7.5L4.5 14v-2.5h-1A1.5 1.5 0 0 1 2 10V4a1.5 1.5 0 0 1 1.5-1.5Z",
  memory: "M4 2h8v12l-4-3-4 3Z",
  chart: "M3 13.5V8m5 5.5v-11m5 11V6",
  shield: "M8 1.8 13 3.6V8c0 3-2 5-5 6.2C5 13 3 11 3 8V3.6Z",
  layers: "M8 2 14 5.5 8 9 2 5.5ZM2 10l6 3.5 6-3.5",
  plus: "M8 3v10M3 8h10",
  edit: "M2.5 13.5 3 10.5 11 2.5 13.5 5l-8 8ZM9.5 4 12 6.5",
  erase: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  again: "M13.5 8a5.5 5.5 0 1 1-1.8-4.1L13.5 5.5m0-3v3h-3",
  link: "M6.5 9.5l3-3M7.5 4.5l1-1a2.83 2.83 0 0 1 4 4l-1 1m-3 3-1 1a2.83 2.83 0 0 1-4-4l1-1",
  copy: "M5.5 5.5h8v8h-8ZM10.5 5.5v-3h-8v8h3",
  archive: "M2 3h12v3H2Zm1 3v7.5h10V6M6.5 9h3",
  download: "M8 2v8.5M4.5 7 8 10.5 11.5 7M2.5 13.5h11",
  back: "M10 3 5 8l5 5",
  close: "M4 4l8 8m0-8-8 8",
  check: "M3 8.5 6.5 12 13 4.5",
  warning: "M8 2 14.5 13.5h-13ZM8 6.5v3m0 2v.01",
  stop: "M4 4h8v8H4Z",
  play: "M4.5 3v10L13 8Z",
  theme: "M13.5 9.5a5.8 5.8 0 0 1-7-7 5.8 5.8 0 1 0 7 7Z",
  leave: "M6.5 2.5h-4v11h4M6.5 8H14m-3-3 3 3-3 3",
};
const SVG = "http://www.w3.org/2000/svg";

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.ariaHidden = "true";
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
