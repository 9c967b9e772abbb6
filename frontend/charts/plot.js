import { ApiError } from "../lib/api.js";
import { card } from "../ui/components.js";
import { h } from "../lib/dom.js";
import { themeColour } from "../lib/theme.js";

/** @type {Promise<unknown> | null} */
let loading = null;

/** Plotly is large, so only views with charts wait for it. */
export function loadPlotly() {
  loading ??= new Promise((resolve, reject) => {
    const onerror = () => ((loading = null), reject(new ApiError(0, "The chart library did not load.")));
    document.head.append(h("script", { src: "vendor/plotly.min.js", onload: resolve, onerror }));
  });
  return loading;
}

/** Plotly reads HTML in its labels, and %{…} in its templates. @param {string} text */
export const escape = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);

/** @param {string} title @param {Values} [more] */
export function axis(title, more = {}) {
  const quiet = { gridcolor: themeColour("grid"), zeroline: false, automargin: true, ticklabelstandoff: 4 };
  return { title: { text: title, standoff: 8, font: { size: 12 } }, ...quiet, ...more };
}

export class Chart {
  #drawn = "";

  /** @param {string} name Of the downloaded picture, and for screen readers. @param {AbortSignal} signal */
  constructor(name, signal) {
    this.name = name;
    this.plot = h("div", { class: "plot", role: "img", "aria-label": name });
    this.waiting = h("p", { class: "waiting" });
    const save = (/** @type {string} */ format) => {
      const onclick = () =>
        Plotly.downloadImage(this.plot, { format, filename: name, scale: format === "png" ? 3 : 1 });
      return h("button", { type: "button", class: "small", title: `Download ${name}`, onclick }, format.toUpperCase());
    };
    const downloads = h("div", { class: "downloads" }, save("svg"), save("png"));
    this.element = h("div", { class: "chart" }, this.plot, this.waiting, downloads);
    const resizes = new ResizeObserver(() => this.#drawn && this.plot.offsetParent && Plotly.Plots.resize(this.plot));
    resizes.observe(this.element);
    signal.addEventListener("abort", () => (resizes.disconnect(), Plotly.purge(this.plot)));
  }

  /** @param {Figure | string} figure Or why there is nothing to draw. */
  async draw(figure) {
    const isEmpty = typeof figure === "string";
    this.waiting.textContent = isEmpty ? figure : "";
    this.waiting.hidden = !isEmpty;
    this.plot.hidden = isEmpty;
    if (isEmpty || !this.element.isConnected) return;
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
    const drawn = JSON.stringify([figure.data, layout]);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    await Plotly.react(this.plot, figure.data, layout, { displayModeBar: false });
  }
}

/** A card with a chart that changes only with the theme.
 * @param {{title: string, note: string}} heading @param {AbortSignal} signal @param {() => Figure | string} figure */
export function chartCard(heading, signal, figure) {
  const chart = new Chart(heading.title, signal);
  const draw = () => chart.draw(figure());
  queueMicrotask(draw); // By then the caller has put it on the page.
  document.addEventListener("themechange", draw, { signal });
  return card(heading, chart.element);
}
