import { byId, redraw } from "./dom.js";

// Okabe and Ito's colours first, then Paul Tol's: both sets stay distinct under colour blindness.
const COLOURS = [
  "#e69f00",
  "#2b83d6",
  "#009e73",
  "#cc79a7",
  "#56b4e9",
  "#d55e00",
  "#999933",
  "#aa4499",
  "#44aa99",
  "#7b68d9",
  "#cc6677",
  "#a6761d",
  "#5f9e2f",
];

/** The colour of a series that is no method. @param {number} index */
export const seriesColour = (index) => ["#6366f1", "#e69f00", "#009e73", "#cc79a7"][index % 4];

export const isDark = () => document.documentElement.dataset.theme === "dark";

/** A colour of the current theme, for charts, which cannot use CSS. @param {string} name */
export const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** Follows the system's theme until the user picks one. */
export function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    document.documentElement.dataset.theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
    redraw(); // Charts take their colours when they are drawn.
  };
  system.addEventListener("change", apply);
  byId("theme").addEventListener("click", () => {
    localStorage.setItem("theme", isDark() ? "light" : "dark");
    apply();
  });
  apply();
}

/** The colour of a task, a class or the like. @param {number} index */
export const categoryColour = (index) => COLOURS[index % COLOURS.length];

/** The line styles that tell a method's variants apart. */
export const DASHES = ["solid", "dash", "dot", "dashdot", "longdash", "longdashdot"];
