// Calls the server with the key of this tab. It is never a cookie, so no other site can send it.

export const session = sessionStorage;
export const id = encodeURIComponent;

export async function request(method, path, body, headers = {}) {
  const response = await fetch(`v1/${path}`, {
    method,
    body: body === undefined ? undefined : JSON.stringify(body),
    headers: {
      Authorization: `Bearer ${session.secret}`,
      "Content-Type": "application/json",
      "X-Timezone": Intl.DateTimeFormat().resolvedOptions().timeZone,
      ...headers,
    },
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: response.statusText }));
  throw Object.assign(new Error(problem.detail), { code: problem.code });
}

export const ofUser = (path) => `users/${id(session.user)}/${path}`;

export async function call(method, path, body) {
  const response = await request(method, ofUser(path), body);
  return response.status === 204 ? null : response.json();
}

export async function everyPage(path) {
  const items = [];
  for (let after = ""; ; ) {
    const page = await call("GET", `${path}&limit=1000${after}`);
    items.push(...page.data);
    if (!page.next) return items;
    after = `&after=${id(page.next)}`;
  }
}

export async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let buffer = "", read; !(read = await reader.read()).done; ) {
    const blocks = (buffer + read.value).split("\n\n");
    buffer = blocks.pop();
    for (const block of blocks) {
      yield [block.match(/^event: (.*)/)[1], JSON.parse(block.slice(block.indexOf("\ndata: ") + 7))];
    }
  }
}
