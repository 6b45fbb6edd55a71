import { addPull, entriesIn, openPullOf, pullAt, refuse, startStandIn } from './stand-in';

const TOKEN = 'glpat-lab';
/** A project's path, a branch and a file's path are each one step, with their slashes encoded. */
const PROJECT = '/api/v4/projects/([^/]+)';

const commitOf = ({ git }, id) => ({
  id,
  parent_ids: git(['log', '-1', '--format=%P', id]).split(' ').filter(Boolean),
});
const lastCommitTo = ({ git }, ref, path) => git(['log', '-1', '--format=%H', ref, '--', path]);

const requestOf = ({ repository, link }, pull) => ({
  ...{ id: 9000 + pull.number, iid: pull.number, title: pull.title, description: pull.body },
  ...{ target_branch: pull.base, target_project_id: 1, source_project_id: pull.isFromFork ? 2 : 1 },
  web_url: `${link}/-/merge_requests/${pull.number}`,
  state: pull.state === 'open' ? 'opened' : pull.state,
  sha: pull.head ?? repository.head(pull.branch),
  has_conflicts: pull.state === 'open' && repository.hasConflicts(pull),
});

function changeOf(repository, parent, checked, { action, file_path: path, content, encoding, last_commit_id: last }) {
  const isThere = repository.entry(parent, path);
  if (action === 'create' && isThere) refuse(400, 'A file with this name already exists');
  if (action !== 'create' && !isThere) refuse(400, "A file with this name doesn't exist");
  if (action !== 'create' && last && last !== lastCommitTo(repository, checked, path))
    refuse(400, `The file has changed since you started editing it: ${path}`);
  return {
    path,
    mode: isThere ? isThere.mode : undefined,
    content: action === 'delete' ? undefined : Buffer.from(content, encoding === 'base64' ? 'base64' : 'utf8'),
  };
}

const routes = {
  [`GET ${PROJECT}/repository/branches/([^/]+)`]: ({ repository }, name) => ({
    name,
    commit: commitOf(repository, repository.head(name) ?? refuse(404, '404 Branch Not Found')),
  }),
  [`GET ${PROJECT}/repository/files/([^/]+)`]({ repository, query: { ref } }, path) {
    const { bytes } = repository.entry(ref ?? refuse(400, 'ref is missing'), path) || {};
    if (!bytes) refuse(404, '404 File Not Found');
    return {
      encoding: 'base64',
      content: bytes.toString('base64'),
      last_commit_id: lastCommitTo(repository, ref, path),
    };
  },
  [`GET ${PROJECT}/repository/tree`]({ repository, query }) {
    const { ref, path: folder = '', recursive, page = 1, per_page: asked = 20 } = query;
    const size = Math.min(asked, 100);
    const entries = recursive === 'true' ? repository.entries(ref) : entriesIn(repository, ref, folder);
    if (entries.length === 0) refuse(404, '404 invalid revision or path Not Found');
    return entries
      .slice((page - 1) * size, page * size)
      .map(({ sha: id, path, mode, type }) => ({ id, name: path.split('/').at(-1), path, mode, type }));
  },
  [`POST ${PROJECT}/repository/commits`]({ repository, body }) {
    const { branch, start_sha: sha, start_branch: from, commit_message: message, actions } = body;
    const [head, start] = [repository.head(branch), sha ?? (from && repository.head(from))];
    if (head && start) refuse(400, `A branch called '${branch}' already exists.`);
    const parent = head ?? start ?? refuse(400, 'You can only create or edit files when you are on a branch');
    // Given only a start_sha, GitLab checks last_commit_id against the default branch.
    const changes = actions.map((action) => changeOf(repository, parent, sha ? 'main' : parent, action));
    const id = repository.commit(repository.tree(parent, changes), [parent], message);
    repository.setHead(branch, id);
    return commitOf(repository, id);
  },
  [`GET ${PROJECT}/merge_requests`]: (call) =>
    call.repository.pulls
      .filter(({ branch }) => branch === (call.query.source_branch ?? branch))
      .filter(({ base }) => base === (call.query.target_branch ?? base))
      .map((pull) => requestOf(call, pull))
      .filter(({ state }) => ['all', state].includes(call.query.state ?? 'all'))
      .reverse(),
  [`POST ${PROJECT}/merge_requests`](call) {
    const { source_branch: branch, target_branch: base, title, description: body } = call.body;
    if (!branch || !base || !title || title.length > 255) refuse(400, 'title is invalid');
    if (openPullOf(call.repository, branch))
      refuse(409, 'Another open merge request already exists for this source branch');
    return requestOf(call, addPull(call.repository, { branch, base, title, body }));
  },
  [`GET ${PROJECT}/merge_requests/(\\d+)`]: (call, iid) => requestOf(call, pullAt(call.repository, iid)),
  [`PUT ${PROJECT}/merge_requests/(\\d+)`](call, iid) {
    const pull = pullAt(call.repository, iid);
    const { description: body = pull.body, state_event: event } = call.body;
    const state = event === 'close' && pull.state === 'open' ? 'closed' : pull.state;
    return requestOf(call, Object.assign(pull, { body, state }));
  },
};

/** GitLab's REST API, as its reference describes it. Its projects are in a subgroup. */
export const startGitLab = () =>
  startStandIn({
    ...{ provider: 'gitlab', token: TOKEN, owner: 'ops/platform', routes },
    authorise: ({ headers }) =>
      headers.authorization === `Bearer ${TOKEN}` || headers['private-token'] === TOKEN
        ? undefined
        : refuse(401, '401 Unauthorized'),
  });
