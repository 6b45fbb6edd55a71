import { stringify } from 'yaml';
import { callsApi, deployment, fromSecret, repeats, standIn, startsWith } from '../field/stage/workloads';

// A GitOps repository with four slips: two in charts, and two in kustomize bases.

const yamlOf = (object) => stringify(object, { aliasDuplicateObjects: false, lineWidth: 0 });
const readsSettings = repeats(callsApi('/api/v1/namespaces/$NAMESPACE/configmaps/settings'), 3);
const SETTINGS = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\ndata:\n  mode: live\n';

/** A chart in the style of "helm create", with an account that has a Role of its own. */
function chart(name, workload, rules, templates) {
  const fullName = `{{ include "${name}.fullname" . }}`;
  const metadata = `metadata:\n  name: ${fullName}\n  labels:\n    {{- include "${name}.labels" . | nindent 4 }}`;
  const files = {
    'Chart.yaml': `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n`,
    'values.yaml': 'rbac:\n  create: true\n',
    'templates/_helpers.tpl': `{{- define "${name}.fullname" -}}
{{- printf "%s-%s" .Release.Name .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "${name}.labels" -}}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}
`,
    'templates/serviceaccount.yaml': `apiVersion: v1\nkind: ServiceAccount\n${metadata}\n`,
    'templates/deployment.yaml': yamlOf(deployment(...workload, { account: 'ACCOUNT' })).replace(
      'serviceAccountName: ACCOUNT',
      `serviceAccountName: ${fullName}`,
    ),
    'templates/rbac.yaml': `{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
${metadata}
rules:
${rules}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
${metadata}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: ${fullName}
subjects:
  - kind: ServiceAccount
    name: ${fullName}
    namespace: {{ .Release.Namespace }}
{{- end }}
`,
    ...templates,
  };
  return Object.entries(files).map(([path, text]) => [`charts/${name}/${path}`, text]);
}

/** A base, and the lab's overlay of it. */
const app = (name, files) => [
  ...Object.entries(files).map(([path, text]) => [`apps/${name}/base/${path}`, text]),
  [`apps/${name}/base/kustomization.yaml`, yamlOf({ resources: Object.keys(files) })],
  [`apps/${name}/lab/kustomization.yaml`, yamlOf({ namespace: name, resources: ['../base'] })],
];

const READS_SERVICES = `  # To find the database.
  - apiGroups: [""]
    resources: ["services"]
    verbs: ["list"]`;

const ROTATES = `  - apiGroups: [""]
    resources: ["secrets", "events"]
    verbs: ["get", "create", "update", "patch"]`;

const SIGNER = `apiVersion: v1
kind: Secret
metadata:
  name: client-signer
  annotations:
    auth.openshift.io/certificate-not-after: "2036-01-01T00:00:00Z"
type: Opaque
data:
  tls.crt: {{ .Values.cert | b64enc }}
  tls.key: {{ .Values.key | b64enc }}
`;

const INVENTORY_RBAC = `apiVersion: v1
kind: ServiceAccount
metadata:
  name: inventory
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: settings-reader
rules:
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: inventory
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: settings-reader
subjects:
- kind: ServiceAccount
  name: inventory
  namespace: staging # where it was first tried
`;

export const BROKEN_REPOSITORY = Object.fromEntries([
  ...chart('reports', ['reports', readsSettings], READS_SERVICES, { 'templates/settings.yaml': SETTINGS }),
  ...chart('signer', ['rotator', standIn('operators', 'rotateCertificate')], ROTATES, {
    'templates/secret.yaml': SIGNER,
  }),
  ...app('inventory', {
    'rbac.yaml': INVENTORY_RBAC,
    'settings.yaml': SETTINGS,
    'deployment.yaml': yamlOf(deployment('inventory', readsSettings, { account: 'inventory' })),
  }),
  ...app('billing', {
    'deployment.yaml': yamlOf(
      deployment('billing', startsWith('test -n "$PASSWORD"'), {
        env: { PASSWORD: fromSecret('database', 'db_password') },
      }),
    ),
  }),
  ['clusters/lab/kustomization.yaml', yamlOf({ resources: ['../../apps/inventory/lab', '../../apps/billing/lab'] })],
]);
