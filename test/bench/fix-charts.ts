import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { diffLines } from 'diff';
import { parse } from 'yaml';
import { writeEdits } from '../../cli/fix/incident-write';
import { Doubt, orDoubt } from '../../shared/editor/certain/doubt';
import { editedTexts } from '../../shared/editor/certain/edited-texts';
import { findSite } from '../../shared/editor/certain/find-site';
import { Layout } from '../../shared/editor/certain/layout';
import { Repository } from '../../shared/editor/certain/repository';
import { rightsIn, rulesAllow, rulesFor } from '../../shared/engine/repairs/rbac/rules';
import { readSources } from '../../shared/sources/read-sources';
import { walk } from '../../shared/sources/walk';
import { canonical, sha256 } from '../../shared/util/text';
import { filesIn } from '../lab/fixes';
import { scratchFolder } from '../lab/processes';
import { toolsEnv } from '../lab/repository';

// Removes one rule from each of 20 charts, and has the editor put its rights back. Charts and rules are taken in the order
// of their hashes. A chart counts if it renders with its defaults, and if a rule that is written out can be removed so
// that just one role loses rights.

const CHARTS = 20;
const RULES_TRIED = 6;
/** A rule's first line, and those that are indented further. This does not use the editor that is being measured. */
const RULE = /^( *)- +(?:apiGroups|resources|verbs|nonResourceURLs):.*\n(?:\1 +[^\s{].*\n)+/gm;

const byHash = (items, keyOf) => items.toSorted((a, b) => (sha256(keyOf(a)) < sha256(keyOf(b)) ? -1 : 1));

async function objectsIn(root, env) {
  const { groups, refusals } = await readSources(['.'], { root, env, release: 'bench', namespace: 'shop' });
  return refusals.length > 0 ? [] : groups.flatMap(({ manifests }) => manifests.map(({ object }) => object));
}

const rolesIn = async (root, env) =>
  (await objectsIn(root, env)).filter(({ kind }) => kind === 'Role' || kind === 'ClusterRole');

const lostFrom = ({ rules = [] }, other) =>
  rightsIn({ rules }).filter((right) => !rulesAllow([{ rules: other?.rules ?? [] }], right));

const haveSameRights = (roles, others) =>
  roles.every((each, at) => lostFrom(each, others[at]).length + lostFrom(others[at] ?? {}, each).length === 0);

async function removeRule(root, env) {
  const rules = Object.keys(filesIn(root))
    .filter((path) => /^(?:templates\/(?!tests)|values\.yaml$)/.test(path))
    .flatMap((path) => {
      const text = readFileSync(join(root, path), 'utf8');
      return Array.from(text.matchAll(RULE), ({ 0: rule, index }) => ({ path, text, rule, index }));
    })
    .filter(({ rule }) => rule.includes('verbs:'));
  const whole = rules.length > 0 ? await rolesIn(root, env) : [];
  for (const { path, text, rule, index } of whole.length > 0
    ? byHash(rules, (each) => each.path + each.index).slice(0, RULES_TRIED)
    : []) {
    const broken = text.slice(0, index) + text.slice(index + rule.length);
    writeFileSync(join(root, path), broken);
    const left = await rolesIn(root, env);
    const losses = whole
      .map((role, at) => ({ role: left[at], lost: lostFrom(role, left[at]) }))
      .filter(({ lost }) => lost.length > 0);
    if (left.length === whole.length && losses.length === 1) return { path, text, broken, whole, ...losses[0] };
    writeFileSync(join(root, path), text);
  }
}

/** What a pull request makes of the same loss, with nothing rendered. Helm then checks it, and the edit is taken back. */
async function tryPullRequest(root, env, edit, { whole, role }) {
  const account = (await objectsIn(root, env))
    .filter(({ roleRef }) => roleRef?.kind === role.kind && roleRef.name === role.metadata.name)
    .flatMap(({ subjects }) => subjects ?? [])
    .find(({ kind }) => kind === 'ServiceAccount');
  if (!account) return 'refused';
  const files = Object.fromEntries(
    Object.keys(filesIn(root)).map((path) => [path, readFileSync(join(root, path), 'utf8')]),
  );
  const { name, version } = parse(files['Chart.yaml']);
  const repository = new Repository(new Map(Object.entries(files)), 'ops/fleet');
  const search = {
    layout: new Layout(repository, [{ cluster: 'prod', folder: 'clusters/prod', isOwnFolder: true }]),
    edit: { ...edit, has: role.rules ?? [], chart: { name, version: String(version), release: 'bench' } },
    cluster: 'prod',
    target: { kind: 'ServiceAccount', name: account.name, namespace: account.namespace ?? 'shop' },
    mayEdit: () => true,
  };
  const edited = orDoubt(() => editedTexts(repository, [findSite(search)]));
  if (edited instanceof Doubt) return 'refused';
  for (const [path, text] of edited) writeFileSync(join(root, path), text);
  const isRestored = haveSameRights(whole, await rolesIn(root, env));
  for (const path of edited.keys()) writeFileSync(join(root, path), files[path]);
  return isRestored ? 'edited' : 'wrong';
}

async function tryChart(folder) {
  const [root, env] = [scratchFolder(), toolsEnv()];
  cpSync(folder, root, { recursive: true, dereference: true });
  const removed = await removeRule(root, env);
  if (!removed) return undefined;
  const { path, text, whole, role, lost } = removed;
  const object = { kind: role.kind, name: role.metadata.name, namespace: role.metadata.namespace };
  const before = filesIn(root);
  const edit = { change: 'add-rules', object, rules: rulesFor(lost), has: [] };
  const inPullRequest = await tryPullRequest(root, env, edit, removed);
  const { edits, written } = await writeEdits([edit], '.', { root, env, release: 'bench', namespace: 'shop' });
  const [after, roles] = [filesIn(root), await rolesIn(root, env)];
  const changed = Object.keys(after).filter((file) => after[file] !== before[file]);
  const isRestored = haveSameRights(whole, roles);
  const parts = changed.flatMap((file) => diffLines(before[file] ?? '', after[file]));
  return {
    outcome: written ? (isRestored ? 'proven' : 'wrong') : canonical(before) === canonical(after) ? 'refused' : 'wrong',
    inPullRequest,
    isSameFile: changed.join() === path,
    isByteForByte: readFileSync(join(root, path), 'utf8') === text,
    lines: parts.reduce((sum, { added, removed: isGone, count }) => sum + (added || isGone ? count : 0), 0),
    words: edits[0].message ?? `${changed.join()}, for a rule from ${path}`,
  };
}

export async function fixCharts() {
  const { FLEETMEND_BENCH_CHARTS: top, FLEETMEND_BENCH_SKIP: skip = 0 } = process.env;
  if (!top) return console.log('fix-charts was skipped. Set FLEETMEND_BENCH_CHARTS to a folder that has charts in it.');
  const results = [];
  let looked = Number(skip);
  for (const folder of byHash(walk([top], '.').charts, (each) => relative(top, each)).slice(looked)) {
    if (results.length === CHARTS) break;
    looked++;
    const result = await tryChart(folder);
    if (result)
      console.log(
        `${relative(top, folder)}: ${result.outcome}, ${result.lines} lines. Pull request: ${result.inPullRequest}. ${result.words}`,
      );
    if (result) results.push(result);
  }
  const count = (isCounted) => results.filter(isCounted).length;
  const [proven, refused, wrong] = ['proven', 'refused', 'wrong'].map((name) =>
    count(({ outcome }) => outcome === name),
  );
  console.log(
    `Of ${results.length} charts: ${proven} proven, ${refused} refused, ${wrong} wrong. ${count((each) => each.isSameFile)} edits are in the file that lost the rule, and ${count((each) => each.isByteForByte)} restore it byte for byte. For the next charts, set FLEETMEND_BENCH_SKIP=${looked}.`,
  );
  const [edited, left, editedWrongly] = ['edited', 'refused', 'wrong'].map((name) =>
    count(({ inPullRequest }) => inPullRequest === name),
  );
  console.log(`As a pull request: ${edited} edited, ${left} refused, ${editedWrongly} wrong.`);
  if (wrong + editedWrongly > 0) process.exitCode = 1;
}
