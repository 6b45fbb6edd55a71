import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { listening } from '../processes';
import { bareRepository, checkoutOf } from './git';

export const refuse = (status, message, errors) => {
  throw Object.assign(new Error(message), { status, errors });
};

/**
 * A forge's API on loopback. `routes` maps "METHOD pattern" to a function, and the pattern's first group is the
 * repository's name. `authorise` may answer a request itself.
 */
export async function startStandIn({ provider, token, owner, routes, authorise }) {
  const repositories = new Map();
  function answer({ method, url: target, headers }, body) {
    const [path, search] = target.split('?');
    const own = authorise({ method, path, headers, body });
    if (own) return own;
    for (const [route, handle] of Object.entries(routes)) {
      const [, name, ...parts] = new RegExp(`^${route}$`).exec(`${method} ${path}`)?.map(decodeURIComponent) ?? [];
      const query = Object.fromEntries(new URLSearchParams(search));
      const repository = repositories.get(name);
      if (repository) return handle({ repository, body, query, name, link: `${url}/${name}` }, ...parts);
    }
    refuse(404, 'Not Found');
  }
  const server = createServer(async (request, response) => {
    const body = JSON.parse((await text(request)) || '{}');
    let [status, result] = [request.method === 'POST' ? 201 : 200];
    try {
      result = answer(request, body);
    } catch (error) {
      [status, result] = [error.status ?? 500, { message: error.message, errors: error.errors }];
    }
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(result));
  });
  const url = `http://127.0.0.1:${await listening(server)}`;

  async function repository(files) {
    const [name, bare] = [`${owner}/clusters-${repositories.size + 1}`, bareRepository()];
    repositories.set(name, bare);
    const checkout = await checkoutOf(bare.folder);
    await checkout.push({ 'README.md': '', ...files }, 'main', { isFirst: true });
    const stored = ({ number }) => bare.pulls[number - 1];
    return {
      ...{ name, bare, ...checkout },
      pulls: async () => structuredClone(bare.pulls),
      merge: async (pull) => bare.merge(stored(pull)),
      close: async (pull) => Object.assign(stored(pull), { state: 'closed' }),
      branchOff: async (name) => bare.setHead(name, bare.head('main')),
      reopen: async (pull) => Object.assign(stored(pull), { state: 'open' }),
      retarget: async (pull, base) => Object.assign(stored(pull), { base }),
      deleteBranch: async ({ branch }) => bare.git(['branch', '-D', branch]),
      rewrite: async (pull, body) => Object.assign(stored(pull), { body }),
    };
  }
  return { provider, url, token, repository };
}

export function addPull({ pulls }, fields) {
  pulls.push({ ...fields, number: pulls.length + 1, state: 'open' });
  return pulls.at(-1);
}

export const entriesIn = (repository, ref, folder) =>
  repository.entries(ref).filter(({ path }) => path.split('/').slice(0, -1).join('/') === folder);

export const pullAt = ({ pulls }, number) => pulls[number - 1] ?? refuse(404, 'Not Found');
export const openPullOf = ({ pulls }, branch) => pulls.find((each) => each.branch === branch && each.state === 'open');
