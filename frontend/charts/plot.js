import { ApiError } from "../lib/api.js";
import { card } from "../ui/components.js";
import { h, redraw } from "../lib/dom.js";
import { themeColour } from "../lib/theme.js";

/** @type {Promise<unknown> | null} */
let loading = null;

/** Plotly is large, so only views with charts wait for it. */
export function loadPlotly() {
  loading ??= new Promise((resolve, reject) => {
    const onerror = () => ((loading = null), reject(new ApiError(0, "The chart library did not load.")));
    const script = Object.assign(document.createElement("script"), { onload: resolve, onerror });
    document.head.appendChild(script).src = "vendor/plotly.min.js";
  });
  return loading;
}

/** Users' text for a chart. Plotly reads HTML in its labels, and %{…} in its templates. @param {string} text */
export const escape = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);

/** @param {string} title @param {Values} [more] */
export function axis(title, more = {}) {
  const quiet = { gridcolor: themeColour("grid"), zeroline: false, automargin: true, ticklabelstandoff: 4 };
  return { title: { text: title, standoff: 8, font: { size: 12 } }, ...quiet, ...more };
}

/** What has been drawn in each plot, so that an equal figure is not drawn again. @type {WeakMap<Element, string>} */
const drawn = new WeakMap();
const resizes = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.clientWidth) Plotly.Plots.resize(target);
    if (!target.isConnected) (resizes.unobserve(target), Plotly.purge(target));
  }
  redraw();
});

/**
 * A chart, with buttons that download it. Its page must have waited for `loadPlotly`.
 * @param {string} name Of the downloaded picture, and for screen readers.
 * @param {Figure | ((width: number) => Figure) | string} figure Or why there is nothing to draw.
 * @param {Record<string, (event: Values) => void>} [listeners] For Plotly's events. The first ones given stay.
 */
export function chart(name, figure, listeners = {}) {
  if (typeof figure === "string") return h("div", { class: "chart" }, h("p", { class: "waiting" }, figure));
  /** @param {any} plot */
  function onrender(plot) {
    const isNew = !drawn.has(plot);
    draw(plot, typeof figure === "function" ? figure(plot.clientWidth) : /** @type {Figure} */ (figure));
    if (isNew) for (const type in listeners) plot.on(type, listeners[type]);
    if (isNew) resizes.observe(plot);
  }
  const downloads = ["svg", "png"].map((format) => {
    /** @param {{currentTarget: Element}} event */
    function onclick({ currentTarget }) {
      const plot = currentTarget.closest(".chart")?.firstChild;
      Plotly.downloadImage(plot, { format, filename: name, scale: format === "png" ? 3 : 1 });
    }
    return h("button", { type: "button", class: "small", title: `Download ${name}`, onclick }, format.toUpperCase());
  });
  const plot = h("div", { class: "plot", role: "img", "aria-label": name, onrender });
  return h("div", { class: "chart" }, plot, h("div", { class: "downloads" }, downloads));
}

/** @param {Element} plot @param {Figure} figure */
function draw(plot, figure) {
  const layout = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: themeColour("muted") },
    paper_bgcolor: themeColour("card"),
    plot_bgcolor: themeColour("card"),
    margin: { l: 8, r: 8, t: 8, b: 8 },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    hoverlabel: {
      bgcolor: themeColour("card"),
      bordercolor: themeColour("line"),
      font: { color: themeColour("text") },
    },
    uirevision: "keep",
    ...figure.layout,
  };
  const wanted = JSON.stringify([figure.data, layout]);
  if (wanted !== drawn.get(plot)) Plotly.react(plot, figure.data, layout, { displayModeBar: false });
  drawn.set(plot, wanted);
}

/** A card that holds one chart. @param {Parameters<typeof card>[0] & {title: string}} heading @param {Parameters<typeof chart>[1]} figure */
export const chartCard = (heading, figure) => card(heading, chart(heading.title.toLowerCase(), figure));
