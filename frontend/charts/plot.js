import { ApiError } from "../api.js";
import { h } from "../dom.js";
import { themeColour } from "../theme.js";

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
    this.element = h("div", { class: "chart" }, this.plot, this.waiting);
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
      modebar: { bgcolor: themeColour("card"), color: themeColour("muted"), activecolor: themeColour("text") },
      uirevision: "keep",
      ...figure.layout,
    };
    const drawn = JSON.stringify([figure.data, layout]);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    await Plotly.react(this.plot, figure.data, layout, {
      displaylogo: false,
      modeBarButtons: [["toImage"]],
      toImageButtonOptions: { filename: this.name, scale: 3 },
    });
  }
}
