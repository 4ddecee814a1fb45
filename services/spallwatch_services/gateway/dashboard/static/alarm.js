// One alarm: what it is, what can be done with it, its history and its evidence.
import { acknowledge, close, shelve } from "./actions.js";
import { call } from "./api.js";
import { button, h, heading, update } from "./dom.js";
import { evidencePanel } from "./evidence.js";
import { trendPanel } from "./trend.js";
import * as words from "./words.js";

function details(alarm) {
  const facts = {
    Status: words.alarmStatus(alarm),
    "Over baseline": "rise_db" in alarm && words.decibels(alarm.rise_db),
    "Acknowledged by": alarm.acknowledged_by,
    "Closed by": alarm.status === "STATUS_CLOSED" && (alarm.closed_by || "itself"),
    Reason: alarm.close_reason,
    Found: alarm.finding,
    Repaired: alarm.repaired && "yes",
    Asset: words.dotted(alarm.asset_id, alarm.point_asset_id),
  };
  const rows = Object.entries(facts).map(([name, value]) => value && [h("dt", name), h("dd", value)]);
  return h("div.card", h("p", words.severityBadge(alarm.severity)), h("p", words.capital(alarm.reason)), h("dl", rows));
}

function step({ type, time, alarm, user, note, backfill }) {
  const level = ["TYPE_OPENED", "TYPE_ESCALATED"].includes(type) && words.given(alarm.severity);
  const what = words.dotted(level, user, note, backfill && "from a late capture");
  return [h("dt", words.clock(time)), h("dd", h("strong", words.capital(words.plain(type))), " ", what)];
}

export function alarm(page, query) {
  const top = h("div.stack");
  const evidence = evidencePanel();
  let trend;
  page.append(top);

  return async (plant) => {
    const { alarm, events } = await call("GetAlarm", { alarm_id: query.get("id") });
    const { machine, point, status } = alarm;
    const actions = plant.may_write && status !== "STATUS_CLOSED" && [
      status === "STATUS_OPEN" && button("Acknowledge…", () => acknowledge(alarm), ".primary"),
      button("Shelve…", () => shelve(alarm)),
      button("Close…", () => close(alarm)),
    ];
    const title = [h("h1", `${words.alarmTitle(alarm)} on ${machine}`), h("p.hint", "Point ", words.pointLink(machine, point))];
    const history = h("div.card", h("h3", "History"), h("dl.history", events.toReversed().map(step)));
    update(top, heading(title, actions), h("div.columns", details(alarm), history));

    // The alarm moves to the point with the strongest evidence.
    if (trend?.point !== point) {
      trend?.element.remove();
      const pick = (capture) => (location.hash = words.address("point", { machine, point, capture }));
      trend = { point, ...trendPanel(machine, point, pick) };
      top.after(trend.element);
    }
    if (alarm.capture_id && !evidence.element.isConnected) page.append(evidence.element);
    // A point that has left the plant file still has its alarms and its trend.
    const { points } = await call("GetMachine", { machine }).catch(() => ({ points: [] }));
    const latest = points.find((other) => other.point === point)?.status?.capture_id ?? "";
    await Promise.all([trend.show(latest), alarm.capture_id && evidence.show(alarm.capture_id, plant)]);
  };
}
