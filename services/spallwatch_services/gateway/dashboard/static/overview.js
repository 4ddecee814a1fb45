// The plant, worst first.
import { list } from "./api.js";
import { h, heading, refresh, table, update } from "./dom.js";
import { exportButton, growingList } from "./lists.js";
import * as words from "./words.js";

const COLUMNS = {
  State: (machine) => [
    words.stateBadge(machine.state),
    machine.out_of_service && h("div.hint", "Out of service"),
  ],
  Machine({ machine, name, site, area, points }) {
    const link = h("a.name", { href: words.address("point", { machine }) }, name || machine);
    return [
      points.length ? link : name || machine,
      h("div.hint", words.dotted(name && name !== machine && machine, site, area)),
    ];
  },
  Alarms: ({ alarms }) =>
    alarms.map((alarm) =>
      h(
        "div",
        words.severityBadge(alarm.severity),
        " ",
        words.alarmLink(alarm),
        h("div.hint", words.alarmStatus(alarm)),
      ),
    ),
  Points: ({ machine, points }) =>
    h(
      "div.chips",
      points.map((point) => words.pointChip(machine, point)),
    ),
  "Last capture": ({ points }) =>
    words.ago(
      points
        .map(({ status }) => status?.time ?? "")
        .sort()
        .at(-1),
    ),
};

const EXPORTED =
  "machine name site area asset_id point state faults severity iso_zone time reason".split(" ");

function exportedRows({ points, ...machine }) {
  return points.map(({ point, status = {} }) => ({
    ...{ ...machine, ...status, point },
    state: words.given(status.state),
    severity: words.given(status.severity),
    faults: status.faults?.join(", "),
  }));
}

export function overview(page, query) {
  const machines = growingList("ListMachines", "machines");
  const [title, tiles, rows] = [
    h("div"),
    h("div.tiles", { role: "group", "aria-label": "Points by state" }),
    h("div.stack"),
  ];
  let state = query.get("state") ?? "";
  const search = h("input.search", {
    type: "search",
    placeholder: "Search machines, areas, asset ids",
    "aria-label": "Search",
    value: query.get("search") ?? "",
    oninput: () => filter(state),
  });
  const wanted = () => ({
    worst_first: true,
    search: search.value,
    point_states: words.STATES.has(state) ? [`STATE_${state.toUpperCase()}`] : [],
  });

  function filter(chosen) {
    state = chosen;
    history.replaceState(null, "", words.address("", { search: search.value, state }));
    refresh();
  }

  function tile([name, label], plant) {
    const points = plant.point_states[`STATE_${name.toUpperCase()}`] ?? 0;
    if (name === "unspecified" && !points) return null;
    const attributes = {
      "aria-pressed": String(name === state),
      onclick: () => filter(name === state ? "" : name),
    };
    const number = h("span.figure", points.toLocaleString("en"));
    return h(
      `button.tile.${name}${points ? "" : ".none"}`,
      attributes,
      number,
      h("span.state", label),
    );
  }

  const exported = async () =>
    (await list("ListMachines", "machines", wanted())).items.flatMap(exportedRows);
  page.append(heading(title, search, exportButton("points", EXPORTED, exported)), tiles, rows);

  return async (plant) => {
    const [items, more] = await machines(wanted());
    const size = `${words.count(plant.points, "point")} on ${words.count(plant.machines, "machine")}, worst first`;
    update(title, h("h1", plant.name), h("p.hint", size));
    update(
      tiles,
      [...words.STATES].map((entry) => tile(entry, plant)),
    );
    update(rows, table(COLUMNS, items, "No machine matches."), more);
  };
}
