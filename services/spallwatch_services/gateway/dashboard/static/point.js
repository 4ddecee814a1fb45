// One point of a machine: its state, its trend and the evidence for a capture.
import { setService, teach } from "./actions.js";
import { alarmTable } from "./alarms.js";
import { call } from "./api.js";
import { button, h, heading, refresh, update } from "./dom.js";
import { evidencePanel } from "./evidence.js";
import { trendPanel } from "./trend.js";
import * as words from "./words.js";

function worst(points) {
  const rank = ({ status }) => [...words.STATES.keys()].indexOf(words.plain(status?.state));
  return points.reduce((worst, point) => (rank(point) < rank(worst) ? point : worst));
}

function summary({ bearing, status = {} }) {
  // The last usable level outlives a sensor that has since failed.
  const trends = words.ASSESSED.includes(words.plain(status.state)) ? status.trends : [];
  const learnt = trends.filter((trend) => "rise_db" in trend);
  const rise = learnt.length
    ? words.timesBaseline(Math.max(...learnt.map((trend) => trend.rise_db)))
    : "–";
  const velocity =
    "velocity_rms_mm_s" in status ? `${status.velocity_rms_mm_s.toFixed(1)} mm/s` : "–";
  const learning = trends.length > 0 && !learnt.length;
  const item = (name, value, hint) =>
    h("div", h("p.hint", name), h("p.value", value), h("p.hint", hint));
  return h(
    "div.card.summary",
    item("Now", words.stateBadge(status.state), words.faultNames(status.faults)),
    item("Level", rise, learning ? "Still learning" : ""),
    item("Velocity", velocity, status.iso_zone && `ISO zone ${status.iso_zone}`),
    bearing && item("Bearing", bearing),
    item("Last capture", words.ago(status.time), status.time && words.clock(status.time)),
  );
}

export function point(page, query) {
  const top = h("div.stack");
  const evidence = evidencePanel();
  let [name, capture, trend] = [query.get("point"), query.get("capture")];
  page.append(top);

  function pick(capture_id) {
    capture = capture_id;
    history.replaceState(
      null,
      "",
      words.address("point", { machine: query.get("machine"), point: name, capture }),
    );
    refresh();
  }

  return async (plant) => {
    const machine = await call("GetMachine", { machine: query.get("machine") });
    name ??= worst(machine.points).point;
    const point = machine.points.find(({ point }) => point === name);
    if (!point) throw new Error(`${machine.machine} has no point ${name}`);
    const service = machine.out_of_service ? "Put back in service…" : "Take out of service…";
    const where = words.dotted(
      machine.machine,
      machine.site,
      machine.area,
      point.asset_id || machine.asset_id,
    );
    update(
      top,
      heading(
        [h("h1", `${machine.name || machine.machine} / ${point.name || name}`), h("p.hint", where)],
        plant.may_write && button(service, () => setService(machine)),
      ),
      h(
        "nav.chips",
        { "aria-label": "Points" },
        machine.points.map((other) => words.pointChip(machine.machine, other, other === point)),
      ),
      machine.out_of_service &&
        h("p.notice", "Out of service: it raises no alarm and learns nothing."),
      point.status?.state === "STATE_STALE" && h("p.notice", words.capital(point.status.reason)),
      summary(point),
      machine.alarms.length > 0 && alarmTable(machine.alarms, plant),
    );

    const latest = point.status?.capture_id;
    if (!latest) return;
    if (!trend) {
      trend = trendPanel(machine.machine, name, pick);
      page.append(trend.element, evidence.element);
    }
    // A quiet stream keeps only some of its waveforms.
    const kept = (await trend.show(latest, capture)).filter((sample) => sample.waveform_kept);
    const newest =
      (kept.find((sample) => sample.capture_id === latest) ?? kept[0])?.capture_id ?? latest;
    // The evidence stays put while it is being read.
    capture ??= newest;
    const newer = capture !== newest && button("Show the latest", () => pick(newest));
    const teaching = plant.may_write && button("Teach…", () => teach(capture));
    await Promise.all([trend.show(latest, capture), evidence.show(capture, newer, teaching)]);
  };
}
