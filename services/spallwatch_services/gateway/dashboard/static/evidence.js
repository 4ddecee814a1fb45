// The evidence for a capture: the same HTML and plots as in a report.
import { request } from "./api.js";
import { button, h, heading, save, update } from "./dom.js";
import { clock, dotted } from "./words.js";

let plotting;

/** plotly.js is large, so only views that plot load it. */
export function loadPlots() {
  const script = (name) =>
    new Promise((onload, reject) => {
      const onerror = () => {
        plotting = undefined;
        reject(new Error("the plots could not be loaded"));
      };
      document.head.append(h("script", { src: new URL(name, import.meta.url), onload, onerror }));
    });
  return (plotting ??= script("plotly.js").then(() => script("plots.js")));
}

/** The one place where HTML is parsed. The gateway's template has escaped all text in it. */
export async function showEvidence(element, html) {
  element.innerHTML = html;
  await loadPlots();
}

/** `show(capture_id, control, teaching)` fetches only when the capture differs from the last. */
export function evidencePanel() {
  const [top, body] = [h("div"), h("div")];
  let shown;

  async function download() {
    const id = shown;
    const report = await (await request(`pages/report/${encodeURIComponent(id)}`)).blob();
    save(`spallwatch-${id}.html`, "text/html", report);
  }

  async function show(id, control, teaching) {
    if (id !== shown) {
      try {
        const [response] = await Promise.all([
          request(`pages/evidence/${encodeURIComponent(id)}`),
          loadPlots(),
        ]);
        await showEvidence(body, await response.text());
      } catch (error) {
        if (error.status !== 404) throw error;
        body.replaceChildren(h("p.card.empty", "This capture is no longer kept."));
      }
      shown = id;
    }
    const capture = body.querySelector(".evidence")?.dataset;
    // Only a waveform that is kept and could be assessed has this plot.
    const teachable = body.querySelector(".tfr");
    const taken =
      capture && h("p.hint", dotted(`Captured ${clock(capture.time)}`, capture.channel));
    update(
      top,
      heading(
        [h("h2", "Evidence"), taken],
        control,
        teachable && teaching,
        capture && button("Save report", download),
      ),
    );
  }

  return { element: h("section.stack", top, body), show };
}
