// <spallwatch-plot>: a plotly.js figure in the product's style, drawn when it nears the screen.
// It takes its figure from a JSON script inside it, or from its `figure` property.
"use strict";
{
  const INK = "#1c2733";
  const GRID = "#e6eaef";
  const axis = {
    ...{ gridcolor: GRID, linecolor: "#b8c1cc", zeroline: false, automargin: true },
    ...{ ticks: "outside", tickcolor: "#b8c1cc", title: { standoff: 8 }, exponentformat: "none" },
  };
  const template = {
    data: {
      scatter: [{ line: { color: "#27496d", width: 1 } }],
    },
    layout: {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: INK },
      margin: { t: 28, r: 12, b: 44, l: 60 },
      xaxis: axis,
      yaxis: axis,
      showlegend: false,
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemdoubleclick: false },
      hovermode: "closest",
      modebar: { bgcolor: "transparent", color: "#7a8594", activecolor: INK },
    },
  };
  // The buttons are listed because plotly.js otherwise adds one that uploads the data.
  const config = {
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
    showSendToCloud: false,
    displaylogo: false,
    displayModeBar: true,
    showTips: false,
  };

  const nearScreen = new IntersectionObserver(
    (entries) => entries.forEach((entry) => entry.isIntersecting && entry.target.draw()),
    { rootMargin: "600px" },
  );
  const resized = new ResizeObserver((entries) => entries.forEach(({ target }) => target.fit()));

  class Plot extends HTMLElement {
    #figure;
    #canvas = document.createElement("div");

    connectedCallback() {
      this.append(this.#canvas);
      nearScreen.observe(this);
      resized.observe(this);
      this.closest("figure")
        ?.querySelector(".log-scale")
        ?.addEventListener("change", (event) => {
          const type = event.target.checked ? "log" : "linear";
          Plotly.relayout(this.#canvas, { "yaxis.type": type, "yaxis.autorange": true });
        });
    }

    disconnectedCallback() {
      nearScreen.unobserve(this);
      resized.unobserve(this);
      Plotly.purge(this.#canvas);
    }

    /** A new figure keeps the reader's zoom. */
    set figure(figure) {
      this.#figure = figure;
      if (this.isConnected) this.draw();
    }

    async draw() {
      nearScreen.unobserve(this);
      this.#figure ??= JSON.parse(this.querySelector("script")?.textContent ?? "null");
      if (!this.#figure) return;
      const first = !this.#canvas.layout;
      const layout = { template, uirevision: "kept", ...this.#size(), ...this.#figure.layout };
      const drawn = Plotly.react(this.#canvas, this.#figure.data, layout, config);
      if (first) {
        this.#canvas.on("plotly_click", ({ points }) =>
          this.dispatchEvent(new CustomEvent("pick", { detail: points[0].customdata })),
        );
      }
      await drawn;
      this.toggleAttribute("drawn", true);
    }

    fit() {
      const { width } = this.#size();
      if (width && this.#canvas.layout && width !== this.#canvas.layout.width) {
        Plotly.relayout(this.#canvas, this.#size());
      }
    }

    #size() {
      return { width: this.clientWidth, height: this.clientHeight };
    }
  }

  customElements.define("spallwatch-plot", Plot);
  addEventListener("beforeprint", () =>
    document.querySelectorAll("spallwatch-plot:not([drawn])").forEach((plot) => plot.draw()),
  );
}
