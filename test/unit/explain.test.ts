import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { explain } from '../../cli/commands/explain';
import { cli } from '../lab/fleetmend';
import { cleanUp, scratchFolder } from '../lab/processes';
import { denial } from '../lab/stage';

afterAll(cleanUp);

const explained = (text) => explain([Buffer.from(text)]);
const DENIAL = denial('ops/report-robot', 'list', 'configmaps', { namespace: 'shop-front' });
const MOUNT = 'MountVolume.SetUp failed for volume "tls" : secret "web" not found';
const broken = (text, width) => text.match(new RegExp(`.{1,${width}}`, 'g'));

describe('pasted text', () => {
  test.each([
    ['broken by a terminal, inside words', (text) => broken(text, 67).join('\n')],
    [
      "broken inside a viewer's frame",
      (text) =>
        broken(text, 67)
          .map((line) => `│ ${line.padEnd(67)} │`)
          .join('\n'),
    ],
    ['wrapped and quoted by mail', (text) => text.replace(/(.{1,60})(?: |$)/g, '> > $1\n')],
  ])('is read when %s', async (_, paste) => {
    const { findings, notUnderstood } = await explained(paste(`Error: ${DENIAL}`));
    expect(findings).toMatchObject([
      { serviceAccount: 'ops/report-robot', resource: 'configmaps', namespace: 'shop-front' },
    ]);
    expect(notUnderstood.count).toBe(0);
  });

  const event = (namespace, kind) => ({ involvedObject: { kind, name: 'a', namespace }, message: MOUNT });
  const EVENTS = [event('shop', 'Pod'), event('blog', 'Pod'), event('flux', 'HelmRelease')];
  test.each([
    [
      'rows of kubectl get events -A',
      EVENTS.map(
        ({ involvedObject: { namespace, kind } }) =>
          `${namespace}   3m2s   Warning   FailedMount   ${kind.toLowerCase()}/a   ${MOUNT}`,
      ).join('\n'),
    ],
    ['a list of Events as JSON', JSON.stringify({ items: EVENTS }, null, 4)],
    ['the same on one line', JSON.stringify({ items: EVENTS })],
    [
      'an Event on each line, message first',
      EVENTS.map(({ message, involvedObject }) => JSON.stringify({ message, involvedObject })).join('\n'),
    ],
  ])("%s give a fact its Event's namespace, unless the reporter is a deployer", async (_, text) =>
    expect((await explained(text)).findings.map(({ namespace }) => namespace)).toEqual(['shop', 'blog', undefined]),
  );

  test('tells unknown errors from the lines of wrapped and quoted messages between them', async () => {
    const unknown = 'error: the queue refused the connection';
    const wrapped = `Error: ${DENIAL}`.replace(' cannot', '\n  cannot').replace(' in API', '\n  in API');
    const quoted = JSON.stringify({ level: 'error', msg: DENIAL });
    const { notUnderstood } = await explained([unknown, wrapped, unknown, quoted, wrapped, unknown].join('\n'));
    expect(notUnderstood.lines).toEqual([1, 5, 10]);
  });

  test('says which failures it did not understand, by number alone', async () => {
    const { stdout } = await cli(['explain'], {
      input: `starting\nerror: ${MOUNT}\nFATAL password hunter2 was refused\n`,
    });
    expect(stdout).toContain('Not understood: 1 line with the look of a failure, at line 3.');
    expect(stdout).not.toContain('hunter2');
  });
});

describe("users' own wordings", () => {
  function withWordings(yaml, input = '') {
    const file = join(scratchFolder(), 'wordings.yaml');
    writeFileSync(file, `wordings:\n${yaml}\n`);
    return cli(['explain', '--json', '--wordings', file], { input });
  }

  test('match as written, in any quoting, and send none of the text that they pass over', async () => {
    const yaml = `- { text: 'vault (v2) has no "{key}" {...} under {namespace}/{name}', kind: secret-key-missing }`;
    const lines = [
      'vault (v2) has no "url" for hunter2 under shop/web',
      'vault v2 has no "url" for a under shop/other',
    ];
    const { stdout } = await withWordings(yaml, lines.map((msg) => JSON.stringify({ msg })).join('\n'));
    expect(JSON.parse(stdout).findings).toMatchObject([
      { kind: 'secret-key-missing', key: 'url', namespace: 'shop', name: 'web' },
    ]);
    expect(stdout).not.toContain('hunter2');
  });

  test.each([
    ['{ text: "lost {secret}", kind: secret-missing }', '{secret} is not a placeholder'],
    ['{ text: "lost .* {name}", kind: secret-missing }', 'not a regular expression'],
    ['{ text: "lost {namespace}{name}", kind: secret-missing }', 'some text between them'],
    ['{ text: "no {name}", kind: secret-missing }', 'a word of at least 4 letters'],
    ['{ text: "error", kind: token-rejected }', 'one word alone'],
    ['{ text: "lost {resource}", kind: rbac-denied, with: { verb: lsit } }', 'the verb must be one of'],
    ['text: {name} is lost', 'put quotes around'],
    ['{ text: "lost a secret", kind: secret-missing }', 'needs a valid name'],
    ['{ text: "lost {name} for {verb}", kind: secret-missing }', 'has no field verb'],
    ['{ text: "lost {name}", kind: secret-lost }', 'wordings[0].kind'],
  ])('%s is refused, with its line', async (entry, words) => {
    const { code, stderr } = await withWordings(`- ${entry}`);
    expect([code, stderr]).toEqual([1, expect.stringContaining(words)]);
    expect(stderr).toContain('wordings.yaml:2: ');
  });
});
