// Where the plant is blind: faulty and silent sensors, rejected captures, and gaps in streams.
import { h, heading, table, update } from "./dom.js";
import { growingList } from "./lists.js";
import * as words from "./words.js";

const BLIND = ["STATE_SENSOR_FAULT", "STATE_STALE", "STATE_CANNOT_ASSESS", "STATE_UNSPECIFIED"];

const where = ({ machine, point }) => [machine, point].filter(Boolean).join(" / ");
const link = (item) => words.pointLink(item.machine, item.point, where(item));

const POINTS = {
  State: ({ state }) => words.stateBadge(state),
  Point: link,
  Why: ({ reason }) => words.capital(reason || "no capture has arrived yet"),
  "Last capture": ({ time }) => words.ago(time),
};
const REJECTIONS = {
  Rejected: ({ rejected_at }) => words.ago(rejected_at),
  "Sent as": (rejection) => [where(rejection) || "–", h("div.hint", rejection.source)],
  Why: ({ reason }) => words.capital(reason),
};
const GAPS = {
  From: ({ start }) => words.clock(start),
  Point: link,
  Missing: ({ start, end }) =>
    `${((new Date(end) - new Date(start)) / 1000).toLocaleString("en")} s`,
};

export function sensors(page) {
  const machines = growingList("ListMachines", "machines");
  const rejections = growingList("ListRejections", "rejections");
  const gaps = growingList("ListGaps", "gaps");

  return async (plant) => {
    const [[blind, moreBlind], [rejected, moreRejected], [missing, moreMissing]] =
      await Promise.all([
        machines({ point_states: BLIND, worst_first: true }),
        rejections(),
        gaps(),
      ]);
    const rank = ({ state = "STATE_UNSPECIFIED" }) => BLIND.indexOf(state);
    const points = blind
      .flatMap(({ machine, points }) =>
        points.map(({ point, status }) => ({ ...status, machine, point })),
      )
      .filter((point) => rank(point) >= 0)
      .sort((one, other) => rank(one) - rank(other));
    const unwatched = BLIND.reduce((sum, state) => sum + (plant.point_states[state] ?? 0), 0);
    const share = `${unwatched.toLocaleString("en")} of ${words.count(plant.points, "point")} cannot be watched now`;
    update(
      page,
      heading([h("h1", "Sensor health"), h("p.hint", share)]),
      h("div.stack", table(POINTS, points, "Every point is sending a usable signal."), moreBlind),
      h(
        "section.stack",
        h("h2", "Rejected captures"),
        table(REJECTIONS, rejected, "No capture has been rejected."),
        moreRejected,
      ),
      h(
        "section.stack",
        h("h2", "Gaps in streams"),
        table(GAPS, missing, "No stream has lost samples."),
        moreMissing,
      ),
    );
  };
}
