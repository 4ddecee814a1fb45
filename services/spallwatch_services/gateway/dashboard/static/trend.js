// A point's level against its baseline, one plot for each channel.
import { list } from "./api.js";
import { h } from "./dom.js";
import { loadPlots } from "./evidence.js";
import { STATES, clock, dotted, plain } from "./words.js";

const CAPTURES = 2000;
// The signs and colours of the state badges.
const MARKERS = {
  fault: { symbol: "triangle-up", color: "#b3261e", size: 9 },
  unknown: { symbol: "diamond", color: "#6b3fc4", size: 8 },
  sensor_fault: { symbol: "x", color: "#8a5300", size: 8 },
  cannot_assess: { symbol: "circle-open", color: "#4a5868", size: 7 },
  stopped: { symbol: "square", color: "#4a5868", size: 6 },
  normal: { symbol: "circle", color: "#1a6b3f", size: 5 },
};
const ASSESSED = ["fault", "unknown", "normal"];

function figure(samples) {
  const series = (chosen, y) => ({ x: chosen.map(({ time }) => clock(time)), y: chosen.map(y) });
  const line = (name, key, line) => ({
    ...series(samples, (sample) => sample[key] ?? null),
    ...{ name, line, mode: "lines", hoverinfo: "skip" },
  });
  // A capture that was not assessed has no level to compare, so it sits on a rail at the bottom.
  const markers = Object.entries(MARKERS).map(([state, marker]) => {
    const chosen = samples.filter((sample) => plain(sample.state) === state);
    const assessed = ASSESSED.includes(state);
    return {
      ...series(chosen, ({ level }) => (assessed ? level : 0.04)),
      ...{ name: STATES.get(state), mode: "markers", marker, yaxis: assessed ? "y" : "y2" },
      customdata: chosen.map(({ capture_id }) => capture_id),
      hovertemplate: `%{x|%Y-%m-%d %H:%M:%S}${assessed ? "<br>Level %{y:.3r}" : ""}`,
    };
  });
  const baseline = [
    line("Baseline", "baseline_level", { color: "#566373", width: 1.5 }),
    line("Top of normal scatter", "limit_level", { color: "#566373", width: 1, dash: "dash" }),
  ];
  return {
    data: [...baseline, ...markers],
    layout: {
      showlegend: true,
      xaxis: { type: "date" },
      yaxis: { title: { text: "High-frequency RMS" }, rangemode: "tozero" },
      yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
    },
  };
}

/** `show(latest)` fetches only when the point's latest capture differs from the last one seen. */
export function trendPanel(machine, point, pick) {
  const element = h("div.stack");
  const plots = new Map();
  let seen;

  function plotOf(channel) {
    if (!plots.has(channel)) {
      const title = dotted("Trend against the baseline", channel);
      const plot = h("spallwatch-plot.trend", { role: "img", "aria-label": title });
      plot.addEventListener("pick", ({ detail }) => pick(detail));
      const hint = h("p.hint", "Drag to zoom. Choose a capture to see its evidence.");
      element.append(h("figure.card", h("figcaption", h("h3", title), hint), plot));
      plots.set(channel, plot);
    }
    return plots.get(channel);
  }

  async function show(latest) {
    if (latest === seen) return;
    const [{ items }] = await Promise.all([list("ListTrend", "samples", { machine, point }, CAPTURES), loadPlots()]);
    items.reverse();
    for (const channel of [...new Set(items.map((sample) => sample.channel))].sort()) {
      plotOf(channel).figure = figure(items.filter((sample) => sample.channel === channel));
    }
    seen = latest;
  }

  return { element, show };
}
