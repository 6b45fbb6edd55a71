import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { listening } from '../processes';

/**
 * Stands before a forge, and records its calls. `front.before` may answer one with `{status, headers}`, or give 'lose'
 * to let it through and drop its answer.
 */
export async function frontOf(forge) {
  const front = { calls: [] };
  const server = createServer(async (request, response) => {
    const {
      method,
      url,
      headers: { host, connection, ...headers },
    } = request;
    const body = (await text(request)) || undefined;
    front.calls.push({ method, url, body });
    const fate = await front.before?.({ method, url });
    if (fate?.status)
      return response.writeHead(fate.status, fate.headers).end(JSON.stringify({ message: fate.message }));
    const answer = await fetch(forge.url + url, { method, headers, body, redirect: 'manual' });
    const said = await answer.text();
    if (fate === 'lose') response.destroy();
    else response.writeHead(answer.status).end(said);
  });
  return Object.assign(front, { url: `http://127.0.0.1:${await listening(server)}` });
}
