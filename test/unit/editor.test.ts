import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { changeText } from '../../shared/editor/change-text';
import { diffOfFile } from '../../shared/editor/diff';
import { documentsOf, editableText } from '../../shared/editor/documents';
import { changesForRules } from '../../shared/editor/merge-rules';
import { whyNeverEdited } from '../../shared/editor/protected-files';

const RULE = { apiGroups: ['apps'], resources: ['deployments'], verbs: ['get', 'list'] };
const addRule = { path: ['rules'], append: [RULE] };

function changed(text, ...changes) {
  const result = changeText(text, documentsOf(text, { isTemplate: text.includes('{{') }).at(-1), changes);
  return result.text ?? result.refusal;
}

/** In these texts, what the edit adds is between « and ». */
const sidesOf = (marked) => [marked.replace(/«[^»]*»/g, ''), marked.replace(/[«»]/g, '')];

describe('a new rule looks like its neighbours', () => {
  const cases = {
    'lists that are not indented':
      'rules:\n- apiGroups:\n  - ""\n  resources:\n  - pods\n  verbs:\n  - get # why\n«- apiGroups:\n  - apps\n  resources:\n  - deployments\n  verbs:\n  - get\n  - list\n»\n# end\nkind: Role\n',
    'four spaces, single quotes and another order':
      "a: 1\n---\nrules:\n    -   verbs: [ 'get' ]\n        apiGroups: [ '' ]\n        resources: [ 'pods' ]\n«    -   verbs: [ 'get', 'list' ]\n        apiGroups: [ 'apps' ]\n        resources: [ 'deployments' ]\n»",
    'a rule on one line':
      'rules:\n  - {apiGroups: [""], resources: [pods], verbs: [get]}\n«  - {apiGroups: [apps], resources: [deployments], verbs: [get, list]}\n»',
    'no last line break':
      'rules:\n- apiGroups: [""]\n  resources: ["pods"]\n  verbs: ["get","list"]«\n- apiGroups: ["apps"]\n  resources: ["deployments"]\n  verbs: ["get","list"]»',
    JSON: '{\n  "rules": [\n    {\n      "apiGroups": [""],\n      "resources": ["pods"],\n      "verbs": [\n        "get"\n      ]\n    }«,\n    {\n      "apiGroups": ["apps"],\n      "resources": ["deployments"],\n      "verbs": [\n        "get",\n        "list"\n      ]\n    }»\n  ]\n}\n',
    'no rules yet':
      'metadata:\n  name: a\n«rules:\n  - apiGroups: [apps]\n    resources: [deployments]\n    verbs: [get, list]\n»',
    'a condition at the end of the list':
      '{{- if .Values.rbac }}\nmetadata:\n  name: {{ include "x" . }}\n  labels: {{- include "l" . | nindent 4 }}\nrules:\n  - resources: [pods]\n    verbs: [get]\n«  - apiGroups: [apps]\n    resources: [deployments]\n    verbs: [get, list]\n»  {{- if .Values.more }}\n  - resources: [nodes]\n    verbs: [get]\n  {{- end }}\n{{- end }}\n',
    'a last rule that ends in a condition':
      'rules:\n- verbs: [get]\n  {{- with .Values.names }}\n  resourceNames:\n    {{- toYaml . | nindent 4 }}\n  {{- end }}\n«- apiGroups: [apps]\n  resources: [deployments]\n  verbs: [get, list]\n»{{- with .Values.extra }}\n{{ toYaml . }}\n{{- end }}\n',
  };
  test.each(Object.entries(cases))('%s', (_, marked) => {
    for (const form of [marked, `\uFEFF${marked.replaceAll('\n', '\r\n')}`]) {
      const [before, after] = sidesOf(form);
      expect(changed(before, addRule)).toBe(after);
    }
  });
});

test('a value keeps its quotes and comment, and gains quotes if YAML 1.1 would misread it', () => {
  const set = (value) => ({ path: ['a', 'name'], set: value });
  expect(changed("a:\n  name: 'x'  # why\n", set('y'))).toBe("a:\n  name: 'y'  # why\n");
  for (const value of ['no', 'on', '0123', '1e3', '1_000', '12:30'])
    expect(changed('a: {name: x}\n', set(value))).toBe(`a: {name: "${value}"}\n`);
  expect(changed('a: {} # none\nb: 1\n', set('web'))).toBe('a: # none\n  name: web\nb: 1\n');
  expect(changed('a:\n  name:\nb: 1\n', set('web'))).toBe('a:\n  name: web\nb: 1\n');
  expect(changed('# nothing yet\na:\n', set('web'))).toBe('# nothing yet\na:\n  name: web\n');
});

test.each([
  ['anchor', 'a: &x\n  name: x\nb: *x\n', 'y'],
  ['anchor', 'b: &x\n  name: x\na:\n  <<: *x\n', 'y'],
  ['printed', 'a:\n  name: {{ .Values.name }}\n', 'y'],
  ['printed', 'a:\n  {{- toYaml .Values.a | nindent 2 }}\n', 'y'],
  ['written-twice', 'a:\n  name: x\n  name: z\n', 'y'],
  ['unsafe-text', 'a:\n  name: x\n', '{{ fail }}'],
  ['layout', 'a: [x]\n', 'y'],
])('it refuses with %s', (refusal, text, set) => {
  expect(changed(text, { path: ['a', 'name'], set })).toBe(refusal);
});

test('a template says what is literal, printed or under a condition', () => {
  const text =
    '{{- if .Values.on }}\nname: "{{ include "x" . }}-a"\nrules:\n{{- range .Values.r }}\n- verbs: [get]\n{{- end }}\nkind: Role\n{{- end }}\n';
  const [document] = documentsOf(text, { isTemplate: true });
  expect(document.value).toEqual({ name: '{{ include "x" . }}-a', rules: [{ verbs: ['get'] }], kind: 'Role' });
  expect([['name'], ['rules'], ['kind']].map(document.isLiteral)).toEqual([false, false, true]);
  expect(document.actionsAt(['name'])).toEqual(['{{ include "x" . }}']);
  expect(document.blocksAround(['rules', 0])).toEqual(['{{- if .Values.on }}', '{{- range .Values.r }}']);
  expect(() => documentsOf('a: 1\npassword: hunter2: x\n')).toThrow(/^line 2 is not valid YAML$/);
});

test('a verb or a resource joins a rule only if that gives no other right', () => {
  const text = 'rules:\n- {apiGroups: [""], resources: [pods], verbs: [get]}\n';
  const rule = (resource, verb) => ({ apiGroups: [''], resources: [resource], verbs: [verb] });
  const changes = changesForRules(documentsOf(text)[0], ['rules'], [rule('pods', 'list'), rule('secrets', 'get')]);
  expect(changed(text, ...changes)).toBe(
    'rules:\n- {apiGroups: [""], resources: [pods], verbs: [get, list]}\n- {apiGroups: [""], resources: [secrets], verbs: [get]}\n',
  );
});

test('only UTF-8 is edited', () => {
  expect(editableText(Buffer.from('\uFEFFa: é'))).toBe('\uFEFFa: é');
  for (const encoding of ['latin1', 'utf16le']) expect(editableText(Buffer.from('a: é\n', encoding))).toBeUndefined();
});

test.each([
  ['encrypted', 'a.yaml', 'type: x\nsops:\n  version: 3\n'],
  ['generated', 'a.yaml', '---\n# Code generated by x. DO NOT EDIT.\na: 1\n'],
  ['generated', 'flux-system/gotk-components.yaml', 'a: 1\n'],
  ['generated', 'a.yaml', '---\n# Source: x/templates/a.yaml\na: 1\n'],
  ['generated', 'config/rbac/role.yaml', 'metadata:\n  name: manager-role\n'],
  ['vendored', 'vendor/x/a.yaml', 'a: 1\n'],
  ['packed', 'x/charts/db-1.0.0.tgz', ''],
  [undefined, 'charts/x/values.yaml', 'a: 1\n# If empty, a name is generated by the chart. Do not edit b.\nb: 2\n'],
])('a file is protected as %s: %s', (why, path, text) => {
  expect(whyNeverEdited(path, text)).toBe(why);
});

describe('a diff', () => {
  test.each([
    'kind: Secret\nmetadata:\n  name: a\ntype: OLD\nstringData:\n  name: hunter2\n',
    'db:\n  pass: hunter2\n  secret: OLD\n  # was hunter2\n  key: hunter2\n',
    'db: {pass: hunter2, existingSecret: OLD, more: "a hunter2"}\n',
    'type: OLD\nconfig: |\n  name: hunter2\n',
    'type: OLD\nx: {{ .Values.x | default "hunter2" }}\n',
    'spec:\n  values: |\n    pass: hunter2\n    secret: OLD\n',
    'type: OLD\nx: hunter2: y\n',
  ])('shows no value beside the edit: %j', (before) => {
    const diff = diffOfFile('a.yaml', before, before.replace('OLD', 'NEW'));
    expect(diff).toMatch(/^-.*OLD.*\n\+.*NEW/m);
    expect(diff).not.toContain('hunter2');
  });

  test.each([
    ['apiVersion: v1\nkind: Pod\nmetadata:\n  name: a # hunter2\nspec:\n  serviceAccountName: OLD # note\n', 'note'],
    ['apiVersion: v1\nkind: RoleBinding\nmetadata: {}\nsubjects:\n- {name: OLD} # note\n', 'note'],
    ['apiVersion: v1\nkind: Secret\nmetadata: {}\ntype: OLD # hunter2\n', '(hidden)'],
    ['kind: Deployment\nexistingSecret: OLD # hunter2\n', '(hidden)'],
  ])("in a checkout shows a changed line's comment, except in a Secret or in values: %j", (before, end) => {
    const diff = diffOfFile('a.yaml', before, before.replace('OLD', 'NEW'), { withComments: true });
    expect(diff.match(/^[-+].*(?:OLD|NEW).*/gm).map((line) => line.split(' ').at(-1))).toEqual([end, end]);
    expect(diff).not.toContain('hunter2');
  });

  test('can be applied by Git', () => {
    const folder = mkdtempSync(join(tmpdir(), 'diff-'));
    const before =
      '\uFEFFkind: Secret\r\ntype: a\r\ndata:\r\n  x: aHVudGVy\r\n---\r\nkind: Role\r\nrules:\r\n- verbs: [get]';
    const after = changed(before.replace('type: a', 'type: b'), addRule);
    writeFileSync(join(folder, 'a.yaml'), before);
    execFileSync('git', ['apply'], { cwd: folder, input: diffOfFile('a.yaml', before, after), stdio: 'pipe' });
    expect(readFileSync(join(folder, 'a.yaml'), 'utf8')).toBe(after);
    rmSync(folder, { recursive: true });
  });
});
