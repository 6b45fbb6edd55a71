import fc from 'fast-check';
import { parse } from 'yaml';
import { asPathStep } from '../../shared/domain/policy/git';
import { policySchema } from '../../shared/domain/policy/schema';
import { withResource } from '../../shared/domain/pull-requests/kustomization';

const SEED = { seed: 7, numRuns: 500 };

const list = fc.constantFrom(
  '',
  'resources:\n',
  'resources: # none yet\n',
  'resources: []\n',
  'resources: [a.yaml, "b.yaml"] # both\n',
  'resources: [\n  a.yaml, # one\n  b.yaml,\n]\n',
  'resources:\n- a.yaml\n',
  "resources:\n    - ../base # first\n    # - off.yaml\n    - 'b.yaml'\n",
  'resources:\n  - a.yaml\n  # - off.yaml\n',
);
const other = fc.constantFrom(
  '',
  '\n',
  '# A comment.\n',
  'labels:\n  - pairs: {a: b}\n',
  'patches:\n- patch: |\n    resources:\n    - x\n',
);
const kustomization = fc
  .tuple(fc.constantFrom('', '\uFEFF', '---\n'), other, list, other, fc.boolean(), fc.boolean())
  .map(([start, before, resources, after, isCrlf, isCut]) => {
    const text = `${start}kind: Kustomization\n${before}${resources}${after === before ? '' : after}`;
    return (isCut && !text.endsWith('- x\n') ? text.trimEnd() : text).replaceAll('\n', isCrlf ? '\r\n' : '\n');
  });

test('a file is listed by adding text and changing none, once, and can be taken out again', () => {
  fc.assert(
    fc.property(kustomization, (text) => {
      const [before, edited] = [parse(text), withResource(text, 'fix.yaml', true)];
      expect(parse(edited)).toEqual({ ...before, resources: [...(before.resources ?? []), 'fix.yaml'] });
      const at = [...text].findIndex((character, index) => character !== edited[index]);
      expect(at < 0 || edited.endsWith(text.slice(at))).toBe(true);
      expect(withResource(edited, 'fix.yaml', true)).toBe(edited);
      expect(parse(withResource(edited, 'fix.yaml', false)).resources ?? []).toEqual(before.resources ?? []);
    }),
    SEED,
  );
});

test.each([
  'resources: a.yaml\n',
  '- a\n',
  'a: 1\n---\nb: 2\n',
  'resources: [a\n',
  'bases: &b [a]\nresources: *b\n',
  'resources: &r [a]\nbases: *r\n',
])('%j is not edited', (text) => expect(withResource(text, 'fix.yaml', true)).toBeUndefined());

test.each(['~', 'null'])('a list that is %s becomes one', (none) =>
  expect(withResource(`resources: ${none} # none\n`, 'fix.yaml', true)).toBe('resources: [fix.yaml] # none\n'),
);

test('no name from a cluster leads out of its folder', () => {
  const name = fc.string({ unit: fc.constantFrom('.', '/', '\\', 'git', '%2e', ':', '\n', 'a'), minLength: 1 });
  fc.assert(
    fc.property(name, (each) => expect(asPathStep(each)).toMatch(/^(?!\.)(?!.*\.\.)[\w.-]+$/) ?? true),
    SEED,
  );
});

test.each([
  [{ url: 'http://git.example.com' }, 'https'],
  [{ url: 'https://ops:secret@git.example.com' }, 'no user'],
  [{ url: undefined }, 'needs the url'],
  [{ path: '../elsewhere' }, 'inside the repository'],
  [{ path: 'fixes/{name}' }, '{cluster} and {namespace}'],
  [{ repository: 'ops/clusters.git' }, 'owner/name'],
  [{ credential: 'ghp_abcdefgh' }, 'never goes in policy'],
  [{ branch: 'a..b' }, "a branch's name"],
  [{ appId: 1 }, 'only for GitHub'],
])('policy refuses a repository with %j', (changes, words) => {
  const entry = { provider: 'gitea', url: 'https://git.example.com', repository: 'ops/clusters', path: 'fixes' };
  expect(policySchema.safeParse({ git: [entry] }).success).toBe(true);
  expect(policySchema.safeParse({ git: [{ ...entry, ...changes }] }).error.issues[0].message).toContain(words);
});
