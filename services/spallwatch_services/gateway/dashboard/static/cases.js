// The cases that users have taught.
import { SCOPES, forget } from "./actions.js";
import { button, h, heading, table, update } from "./dom.js";
import { growingList } from "./lists.js";
import * as words from "./words.js";

const EMPTY = "Nothing has been taught yet. Open an alarm or a point, and choose Teach.";

export function cases(page) {
  const cases = growingList("ListCases", "cases");
  return async (plant) => {
    const [items, more] = await cases();
    const columns = {
      Name: ({ label }) => h("span.name", words.faultName(label)),
      From: ({ capture: { machine, point } }) =>
        machine ? words.pointLink(machine, point, `${machine} / ${point}`) : "A recording",
      "Applies to": ({ scope }) => new Map(SCOPES).get(scope),
      Taught: ({ taught_at, taught_by }) => [words.ago(taught_at), h("div.hint", taught_by)],
      "": (taught) => plant.may_write && button("Forget…", () => forget(taught), ".small"),
    };
    const title = [
      h("h1", "Taught cases"),
      h("p.hint", "A capture that closely matches one of these gets its name"),
    ];
    update(page, heading(title), table(columns, items, EMPTY), more);
  };
}
