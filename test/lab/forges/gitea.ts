import { chownSync, copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import { eventually, freePort, mustRun, scratchFolder, start } from '../processes';
import { tool } from '../tools';
import { checkoutOf } from './git';

const NOBODY = { uid: 65534, gid: 65534 };

const settings = (folder, port, user) => `
RUN_USER = ${user}
WORK_PATH = ${folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[api]
DEFAULT_GIT_TREES_PER_PAGE = 100
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[queue]
TYPE = channel
[git.config]
core.hooksPath = ${folder}/hooks
[log]
LEVEL = Warn
`;

/**
 * Gitea's own hooks start it three times for each push, which takes most of a test's time. Only the last start is
 * needed: it records the push. The first two guard protected branches and refs/pull, which no test pushes to.
 */
const postReceive = (program, config) =>
  `#!/bin/sh\n[ "$GITEA_INTERNAL_PUSH" = true ] || exec ${program} hook --config=${config} post-receive\n`;

/** A real Gitea, with the account `ops`. */
export async function startGitea() {
  const [folder, port] = [scratchFolder(), await freePort()];
  // It refuses to run as root, and nobody else may read root's cache.
  const account = process.getuid() === 0 ? NOBODY : undefined;
  const [program, config, user] = [
    join(folder, 'gitea'),
    join(folder, 'app.ini'),
    account ? 'nobody' : userInfo().username,
  ];
  copyFileSync(tool('gitea'), program);
  writeFileSync(config, settings(folder, port, user));
  mkdirSync(join(folder, 'hooks'));
  writeFileSync(join(folder, 'hooks/post-receive'), postReceive(program, config), { mode: 0o755 });
  if (account) for (const path of [folder, config]) chownSync(path, account.uid, account.gid);
  // Each push starts Gitea again, and collecting garbage is much of a start.
  const memory = { GOGC: 'off', GOMEMLIMIT: '400MiB' };
  const env = { PATH: `${dirname(tool('git'))}:${process.env.PATH}`, HOME: folder, USER: user, ...memory };
  const options = { ...account, cwd: folder, env };
  const gitea = (...args) => mustRun(program, ['-c', config, ...args], options);
  const tokenWith = async (name, scopes) =>
    (
      await gitea('admin', 'user', 'generate-access-token', '-u', 'ops', '-t', name, '--scopes', scopes, '--raw')
    ).trim();
  await gitea('migrate');
  await gitea(
    'admin',
    'user',
    'create',
    '--username',
    'ops',
    '--email',
    'ops@lab.example',
    '--random-password',
    '--must-change-password=false',
  );
  const [own, token] = [await tokenWith('person', 'all'), await tokenWith('fleetmend', 'write:repository')];
  const url = `http://127.0.0.1:${port}`;

  async function call(method, path, body) {
    const headers = { authorization: `token ${own}`, 'content-type': 'application/json' };
    const response = await fetch(`${url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${response.status} ${text}`);
    return text && JSON.parse(text);
  }
  await (await start(program, ['-c', config, 'web'], options)).until(() => call('GET', '/version'), 'Gitea answered');

  let count = 0;
  async function repository(files) {
    const { full_name: name } = await call('POST', '/user/repos', { name: `clusters-${++count}`, private: true });
    const checkout = await checkoutOf(`http://ops:${own}@127.0.0.1:${port}/${name}.git`);
    await checkout.push({ 'README.md': '', ...files }, 'main', { isFirst: true });
    await eventually(() => call('GET', `/repos/${name}/branches/main`));
    const pulls = `/repos/${name}/pulls`;
    return {
      ...{ name, ...checkout },
      pulls: async () =>
        (await call('GET', `${pulls}?state=all&sort=oldest`)).map(({ number, state, merged, head, title, body }) => ({
          ...{ number, title, body, branch: head.label },
          state: merged ? 'merged' : state,
        })),
      // It refuses while it is still looking for conflicts.
      merge: ({ number }) =>
        eventually(() => call('POST', `${pulls}/${number}/merge`, { Do: 'merge' }).then(() => true), 'the merge'),
      close: ({ number }) => call('PATCH', `${pulls}/${number}`, { state: 'closed' }),
      reopen: ({ number }) => call('PATCH', `${pulls}/${number}`, { state: 'open' }),
      branchOff: (branch) => call('POST', `/repos/${name}/branches`, { new_branch_name: branch }),
      retarget: ({ number }, base) => call('PATCH', `${pulls}/${number}`, { base }),
      deleteBranch: ({ branch }) => call('DELETE', `/repos/${name}/branches/${branch}`),
      remove: ({ number }) => call('DELETE', `/repos/${name}/issues/${number}`),
      rename: async () => (await call('PATCH', `/repos/${name}`, { name: `renamed-${++count}` })).full_name,
      rewrite: ({ number }, body) => call('PATCH', `${pulls}/${number}`, { body }),
      rendered: (text) =>
        fetch(`${url}/api/v1/markdown`, {
          method: 'POST',
          headers: { authorization: `token ${own}`, 'content-type': 'application/json' },
          body: JSON.stringify({ Text: text, Mode: 'comment', Context: `/${name}` }),
        }).then((response) => response.text()),
    };
  }
  return { provider: 'gitea', url, token, repository };
}
