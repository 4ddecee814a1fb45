// Long lists: shown a hundred at a time, and exported whole.
import { list } from "./api.js";
import { button, h, refresh, save } from "./dom.js";

const PAGE = 100;

/** A list of the API that grows when the reader asks for more. To sort it, all of it is read. */
export function growingList(name, field, compare) {
  let limit = PAGE;
  const more = () => {
    limit += PAGE;
    refresh();
  };
  return async (message) => {
    const page = await list(name, field, message, compare ? Infinity : limit);
    const items = compare ? page.items.toSorted(compare).slice(0, limit) : page.items;
    const total = compare ? page.items.length : page.total;
    const shown = total && h("span.hint", `${items.length} of ${total.toLocaleString("en")}`);
    return [items, (page.more || total > limit) && h("p.more", button("Show more", more), shown)];
  };
}

// A spreadsheet runs a cell that starts like a formula, and in many countries it also starts a
// cell after a semicolon. An apostrophe makes it text.
function cell(value = "") {
  if (typeof value === "number") return value;
  const text = value.replace(/(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])/g, "$1'");
  return `"${text.replaceAll('"', '""')}"`;
}

/** `rows` is an async function that gives objects with the keys `columns`. */
export function exportButton(name, columns, rows) {
  return button("Export CSV", async () => {
    const lines = (await rows()).map((row) => columns.map((column) => cell(row[column])));
    const text = [columns, ...lines].map((line) => `${line.join(",")}\r\n`).join("");
    save(`${name}.csv`, "text/csv", "\ufeff", text);
  });
}
