// Building and updating elements. A string only ever becomes a text node or an attribute's value,
// so users' text stays text.

/** `h("a.hint", { href }, "text", child)`. The attributes may be left out; `on…` are handlers. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value || value === "") element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

/** Make `parent` show `children`, touching only what differs, so focus and selection survive. */
export function update(parent, ...children) {
  const wanted = [...h("div", ...children).childNodes];
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (old?.nodeName !== node.nodeName) return old ? old.replaceWith(node) : parent.append(node);
    if (node.nodeType === Node.TEXT_NODE) return old.data !== node.data && (old.data = node.data);
    for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
      const value = node.getAttribute(name);
      if (value === null) old.removeAttribute(name);
      else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
    }
    old.onclick = node.onclick;
    update(old, ...node.childNodes);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function present(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}

/** `columns` maps a heading to the function that makes an item's cell. */
export function table(columns, items, empty) {
  if (!items.length) return h("p.card.empty", empty);
  const row = (item) =>
    h(
      "tr",
      Object.values(columns).map((cell) => h("td", cell(item))),
    );
  const headings = Object.keys(columns).map((name) => h("th", { scope: "col" }, name));
  return h("div.card.flush", h("table", h("thead", h("tr", headings)), h("tbody", items.map(row))));
}

export const button = (text, onclick, kind = "") =>
  h(`button${kind}`, { type: "button", onclick }, text);

export const heading = (title, ...actions) =>
  h("div.heading", h("div", title), h("div.actions", actions));

export function save(name, type, ...parts) {
  const href = URL.createObjectURL(new Blob(parts, { type }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

let toastTimer;

export function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), 6000);
}

/** Ask the current view to read its data again now. */
export const refresh = () => dispatchEvent(new Event("refresh"));
