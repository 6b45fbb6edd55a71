import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { mustRun, scratchFolder } from '../processes';
import { tool } from '../tools';

export const yamlOf = (...objects) =>
  objects.map((each) => stringify(each, { aliasDuplicateObjects: false })).join('---\n');

const HEAD = `metadata:
  name: {{ include "shop.fullname" . }}NAME
  labels:
    {{- include "shop.labels" . | nindent 4 }}`;

export const roleTemplate = (suffix, resource) => `apiVersion: rbac.authorization.k8s.io/v1
kind: Role
${HEAD.replace('NAME', suffix)}
rules:
  # What it reads at start.
  - apiGroups: [""]
    resources: ["${resource}"]
    verbs: ["get"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
${HEAD.replace('NAME', suffix)}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "shop.fullname" . }}${suffix}
subjects:
  - kind: ServiceAccount
    name: {{ include "shop.serviceAccountName" . }}
    namespace: {{ .Release.Namespace }}
`;

export const secretTemplate = (suffix, type = 'Opaque', data = { password: 'aHVudGVyMg==' }) =>
  `apiVersion: v1\nkind: Secret\n${HEAD.replace('NAME', suffix)}\ntype: ${type}\n${stringify({ data }, { lineWidth: 0 })}`;

let created;

/** What "helm create" writes for the chart "shop", with a Role, as the files of charts/shop. */
export async function shopChart(templates = {}) {
  const home = scratchFolder();
  created ??= await mustRun(tool('helm'), ['create', join(home, 'shop')], { env: { HOME: home } }).then(() =>
    readdirSync(join(home, 'shop'), { recursive: true })
      .filter((path) => statSync(join(home, 'shop', path)).isFile())
      .map((path) => [path, readFileSync(join(home, 'shop', path), 'utf8')]),
  );
  const own = {
    'rbac.yaml': `{{- if .Values.serviceAccount.create -}}\n${roleTemplate('', 'configmaps')}{{- end }}\n`,
    ...templates,
  };
  const files = [...created, ...Object.entries(own).map(([name, text]) => [`templates/${name}`, text])];
  return Object.fromEntries(files.map(([path, text]) => [`charts/shop/${path}`, text]));
}
