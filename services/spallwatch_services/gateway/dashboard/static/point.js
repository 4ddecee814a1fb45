// One point of a machine: its state, its trend and the evidence for a capture.
import { setService } from "./actions.js";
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
  const learnt = status.trends?.filter((trend) => "rise_db" in trend) ?? [];
  const rise = learnt.length ? words.decibels(Math.max(...learnt.map((trend) => trend.rise_db))) : "–";
  const velocity = "velocity_rms_mm_s" in status ? `${status.velocity_rms_mm_s.toFixed(1)} mm/s` : "–";
  const learning = status.trends?.length && !learnt.length;
  const item = (name, value, hint) => h("div", h("p.hint", name), h("p.value", value), h("p.hint", hint));
  return h(
    "div.card.summary",
    item("Now", [words.stateBadge(status.state), " ", words.severityBadge(status.severity)], words.faultNames(status.faults)),
    item("Over baseline", rise, learning ? "Still learning" : ""),
    item("Velocity", velocity, status.iso_zone && `ISO zone ${status.iso_zone}`),
    item("Bearing", bearing || "–"),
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
    history.replaceState(null, "", words.address("point", { machine: query.get("machine"), point: name, capture }));
    refresh();
  }

  return async (plant) => {
    const machine = await call("GetMachine", { machine: query.get("machine") });
    name ??= worst(machine.points).point;
    const point = machine.points.find(({ point }) => point === name);
    if (!point) throw new Error(`${machine.machine} has no point ${name}`);
    const service = machine.out_of_service ? "Put back in service…" : "Take out of service…";
    const where = words.dotted(machine.machine, machine.site, machine.area, point.asset_id || machine.asset_id);
    update(
      top,
      heading(
        [h("h1", `${machine.name || machine.machine} / ${point.name || name}`), h("p.hint", where)],
        plant.may_write && button(service, () => setService(machine)),
      ),
      h("nav.chips", { "aria-label": "Points" }, machine.points.map((other) => words.pointChip(machine.machine, other, other === point))),
      machine.out_of_service && h("p.notice", "Out of service: it raises no alarm and learns nothing."),
      point.status?.state === "STATE_STALE" && h("p.notice", words.capital(point.status.reason)),
      summary(point),
      machine.alarms.length > 0 && alarmTable(machine.alarms, plant),
    );

    const latest = point.status?.capture_id;
    if (!latest) return;
    if (!trend) page.append((trend = trendPanel(machine.machine, name, pick)).element, evidence.element);
    // The evidence stays put while it is being read.
    capture ??= latest;
    const newer = capture !== latest && button("Show the latest capture", () => pick(latest));
    await Promise.all([trend.show(latest), evidence.show(capture, plant, newer)]);
  };
}
