import { generateKeyPairSync, verify } from 'node:crypto';
import { posix } from 'node:path';
import { addPull, entriesIn, openPullOf, pullAt, refuse, startStandIn } from './stand-in';

const TOKEN = 'ghp_lab';
const REPO = '/api/v3/repos/([^/]+/[^/]+)';
const MAX_BODY = 65_536;

const refOf = (branch, sha) => ({ ref: `refs/heads/${branch}`, object: { type: 'commit', sha } });

const labelOf = ({ branch, isFromFork }) => `${isFromFork ? 'stranger' : 'ops'}:${branch}`;

const pullOf = ({ repository, link }, pull) => ({
  ...{ number: pull.number, title: pull.title, body: pull.body || null, draft: false },
  html_url: `${link}/pull/${pull.number}`,
  state: pull.state === 'open' ? 'open' : 'closed',
  merged: pull.state === 'merged',
  mergeable: pull.state === 'open' ? !repository.hasConflicts(pull) : null,
  head: { ref: pull.branch, sha: pull.head ?? repository.head(pull.branch) ?? '' },
  base: { ref: pull.base },
});

const routes = {
  [`GET ${REPO}/git/ref/heads/(.+)`]: ({ repository }, branch) =>
    refOf(branch, repository.head(branch) ?? refuse(404, 'Not Found')),
  [`GET ${REPO}/contents/?(.*)`]({ repository, query: { ref = 'main' } }, path) {
    const entry = path ? repository.entry(ref, path) || refuse(404, 'Not Found') : { type: 'tree' };
    if (entry.type === 'tree')
      return entriesIn(repository, ref, path).map((each) => ({
        name: posix.basename(each.path),
        type: { tree: 'dir', blob: each.mode === '120000' ? 'symlink' : 'file' }[each.type],
      }));
    // A link to a file of the repository is answered as if it were that file.
    const isLink = entry.mode === '120000';
    const file = isLink ? repository.entry(ref, posix.join(path, '..', String(entry.bytes))) : entry;
    if (file?.type !== 'blob') return { type: 'symlink', sha: entry.sha, target: String(entry.bytes) };
    const content = file.bytes.toString('base64').replace(/.{1,60}/g, '$&\n');
    return { type: 'file', sha: file.sha, encoding: 'base64', content };
  },
  [`GET ${REPO}/git/commits/(\\w+)`]: ({ repository }, sha) => ({
    sha,
    tree: { sha: repository.git(['rev-parse', '--verify', `${sha}^{tree}`]) ?? refuse(404, 'Not Found') },
  }),
  [`GET ${REPO}/git/trees/(\\w+)`]({ repository, query }, sha) {
    const all = repository.entries(sha).filter(({ path }) => query.recursive || !path.includes('/'));
    const { mostEntries = 100_000 } = repository;
    return { sha, tree: all.slice(0, mostEntries), truncated: all.length > mostEntries };
  },
  [`POST ${REPO}/git/trees`]({ repository, body: { base_tree: base, tree } }) {
    for (const { path, mode, type, sha, content } of tree) {
      if (!mode || !type || (sha === undefined) === (content === undefined))
        refuse(422, 'Must supply either tree.sha or tree.content.');
      if (sha === null && !repository.entry(base, path)) refuse(422, 'GitRPC::BadObjectState');
    }
    return { sha: repository.tree(base, tree) };
  },
  [`POST ${REPO}/git/commits`]: ({ repository, body: { tree, parents = [], message } }) => ({
    sha: repository.commit(tree, parents, message) ?? refuse(422, 'Tree SHA does not exist'),
  }),
  [`POST ${REPO}/git/refs`]({ repository, body: { ref, sha } }) {
    const [, branch] = /^refs\/heads\/(.+)/.exec(ref) ?? refuse(422, 'Reference name must be fully qualified');
    if (repository.head(branch)) refuse(422, 'Reference already exists');
    if (repository.setHead(branch, sha) === undefined) refuse(422, `${ref} is not a valid ref name`);
    return refOf(branch, sha);
  },
  [`PATCH ${REPO}/git/refs/heads/(.+)`]({ repository, body: { sha, force } }, branch) {
    const head = repository.head(branch) ?? refuse(422, 'Reference does not exist');
    if (!force && !repository.isAncestor(head, sha)) refuse(422, 'Update is not a fast forward');
    repository.setHead(branch, sha);
    return refOf(branch, sha);
  },
  // A head with no owner is passed over, and then every pull request is listed.
  [`GET ${REPO}/pulls`]: (call) =>
    call.repository.pulls
      .filter((pull) => !call.query.head?.includes(':') || call.query.head === labelOf(pull))
      .filter(({ base }) => base === (call.query.base ?? base))
      .filter(({ state }) => call.query.state === 'all' || state === 'open')
      .map((pull) => ({ ...pullOf(call, pull), merged: undefined, mergeable: undefined }))
      .reverse(),
  [`POST ${REPO}/pulls`](call) {
    const { repository } = call;
    const { head: branch, base, title, body = '' } = call.body;
    const isEmpty = !repository.head(branch) || repository.isAncestor(branch, base);
    if (openPullOf(repository, branch))
      refuse(422, 'Validation Failed', [
        { code: 'custom', message: `A pull request already exists for ops:${branch}.` },
      ]);
    if (isEmpty || !title || title.length > 256 || body.length > MAX_BODY) refuse(422, 'Validation Failed');
    return pullOf(call, addPull(repository, { branch, base, title, body }));
  },
  [`GET ${REPO}/pulls/(\\d+)`]: (call, number) => pullOf(call, pullAt(call.repository, number)),
  [`PATCH ${REPO}/pulls/(\\d+)`](call, number) {
    const pull = pullAt(call.repository, number);
    const { body = pull.body, state = pull.state } = call.body;
    if (body.length > MAX_BODY || (pull.state === 'merged' && state !== 'merged')) refuse(422, 'Validation Failed');
    return pullOf(call, Object.assign(pull, { body, state }));
  },
};

/** GitHub Enterprise Server's REST API, as its reference describes it. With an `appId`, only that App gets a token. */
export async function startGitHub({ appId } = {}) {
  const { publicKey, privateKey } = appId ? generateKeyPairSync('rsa', { modulusLength: 2048 }) : {};
  function checkJwt(jwt) {
    const [head, claims, signature = ''] = jwt.split('.');
    const isSigned = verify('sha256', Buffer.from(`${head}.${claims}`), publicKey, Buffer.from(signature, 'base64url'));
    const [{ alg }, { iss, iat, exp }] = isSigned
      ? [head, claims].map((part) => JSON.parse(Buffer.from(part, 'base64url')))
      : [{}, {}];
    const now = Date.now() / 1000;
    if (alg !== 'RS256' || Number(iss) !== appId || iat > now || exp < now || exp > now + 600)
      refuse(401, 'A JSON web token could not be decoded');
  }
  function authorise({ method, path, headers }) {
    if (!headers['user-agent']) refuse(403, 'Please make sure your request has a User-Agent header');
    const bearer = headers.authorization?.replace(/^(?:Bearer|token) /, '') ?? '';
    const isForApp = path.endsWith('/installation') || path === '/api/v3/app/installations/7/access_tokens';
    if (!isForApp) return bearer === (appId ? 'ghs_lab' : TOKEN) ? undefined : refuse(401, 'Bad credentials');
    checkJwt(bearer);
    return method === 'GET' ? { id: 7 } : { token: 'ghs_lab', expires_at: new Date(Date.now() + 3600_000) };
  }
  const token = appId ? privateKey.export({ type: 'pkcs1', format: 'pem' }) : TOKEN;
  return { ...(await startStandIn({ provider: 'github', token, owner: 'ops', routes, authorise })), appId };
}
