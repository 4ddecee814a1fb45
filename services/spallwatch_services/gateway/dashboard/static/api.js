// The gateway's API. The token lives in this tab alone and travels in a header, never a cookie,
// so no other site can make the browser send it.
const DEADLINE_MS = 30_000;

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
  clear: () => sessionStorage.removeItem("token"),
};

/** `status` is 0 when the gateway gave no answer. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function request(path, { headers = {}, ...options } = {}) {
  if (token.get()) headers.Authorization = `Bearer ${token.get()}`;
  const signal = AbortSignal.timeout(DEADLINE_MS);
  const response = await fetch(path, { headers, signal, ...options }).catch(() => {
    throw new ApiError(0, "the gateway does not answer");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new ApiError(response.status, body.message ?? `the gateway answered ${response.status}`);
}

export async function call(name, message = {}) {
  const headers = { "Content-Type": "application/json" };
  const body = JSON.stringify(message);
  return (await request(`api/v1/${name}`, { method: "POST", headers, body })).json();
}

/** The first `limit` items of a paged list, and whether there are more. */
export async function list(name, field, message = {}, limit = Infinity) {
  const items = [];
  let page = { next_page_token: "" };
  do {
    const page_size = Math.min(1000, limit - items.length);
    page = await call(name, { ...message, page_size, page_token: page.next_page_token });
    items.push(...page[field]);
  } while (page.next_page_token && items.length < limit);
  return { items, more: Boolean(page.next_page_token), total: page.total_size };
}
