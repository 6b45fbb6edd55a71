// Small repositories with nothing amiss. <<text>> marks a name that a test may get wrong.
// A document that begins with "# needed by FILE: TEXT" may be deleted, and the line of FILE with that text then shows it.

const RBAC = 'apiVersion: rbac.authorization.k8s.io/v1';

export const OVERLAYS = {
  'base/kustomization.yaml': `resources: [deployment.yaml, secrets.yaml, rbac.yaml]
secretGenerator:
  - name: session
    literals: [cookie=hunter2]
`,
  'base/deployment.yaml': `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      serviceAccountName: <<runner>>
      containers:
        - name: web
          image: web
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef:
                  name: <<database>>
                  key: <<password>>
            - name: COOKIE
              valueFrom:
                secretKeyRef: { name: <<session>>, key: <<cookie>> }
            - name: MAIL
              valueFrom:
                secretKeyRef: { name: mail-test, key: login }
      volumes:
        - name: licence
          secret:
            secretName: <<licence>>
`,
  'base/secrets.yaml': `# needed by base/deployment.yaml: name: database
{ apiVersion: v1, kind: Secret, metadata: { name: database }, stringData: { password: hunter2 } }
---
# needed by base/deployment.yaml: secretName: licence
{ apiVersion: v1, kind: Secret, metadata: { name: licence }, stringData: { text: hunter2 } }
---
{ apiVersion: v1, kind: Secret, metadata: { name: mail-test }, stringData: { login: hunter2 } }
`,
  'base/rbac.yaml': `# needed by base/deployment.yaml: serviceAccountName
{ apiVersion: v1, kind: ServiceAccount, metadata: { name: runner } }
---
# needed by base/rbac.yaml:   name: reader
{ ${RBAC}, kind: Role, metadata: { name: reader }, rules: [] }
---
${RBAC}
kind: RoleBinding
metadata: { name: reads }
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: <<reader>>
subjects:
  - kind: ServiceAccount
    name: <<runner>>
`,
  'components/metrics/kustomization.yaml': `apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
secretGenerator:
  - { name: scraper, literals: [token=hunter2] }
patches:
  - target: { kind: Deployment }
    patch: |
      - op: add
        path: /spec/template/spec/volumes/-
        value:
          name: scraper
          secret:
            secretName: <<scraper>>
`,
  'overlays/staging/kustomization.yaml': 'namespace: staging\nresources: [../../base]\n',
  'overlays/prod/kustomization.yaml': `namespace: shop
namePrefix: prod-
resources: [../../base, more.yaml]
components: [../../components/metrics]
patches:
  - path: mail.yaml
`,
  'overlays/prod/mail.yaml': `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      containers:
        - name: web
          env:
            - name: MAIL
              valueFrom:
                secretKeyRef:
                  name: <<postmaster>>
                  key: <<address>>
`,
  'overlays/prod/more.yaml': `{ apiVersion: v1, kind: Namespace, metadata: { name: shop } }
---
# needed by overlays/prod/mail.yaml: name: postmaster
{ apiVersion: v1, kind: Secret, metadata: { name: postmaster }, stringData: { address: hunter2 } }
---
{ apiVersion: v1, kind: ServiceAccount, metadata: { name: auditor, namespace: shop } }
---
${RBAC}
kind: ClusterRoleBinding
metadata: { name: audits }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: <<view>> }
subjects:
  - kind: ServiceAccount
    name: auditor
    namespace: <<shop>>
`,
};

export const CHART_FILES = {
  'chart/Chart.yaml': 'apiVersion: v2\nname: blog\nversion: 1.0.0\n',
  'chart/values.yaml': `database:
  secret: <<database>>
  key: <<password>>
mounts:
  - name: licence
    secretName: <<licence>>
extraEnv:
  - name: MAIL
    valueFrom:
      secretKeyRef:
        name: <<postmaster>>
        key: <<address>>
`,
  'chart/templates/_helpers.tpl': `{{- define "blog.name" }}{{ .Release.Name }}{{ end }}
{{- define "blog.settings" }}
- secretRef:
    name: {{ include "blog.name" . }}-<<settings>>
{{- end }}
`,
  'chart/templates/deployment.yaml': `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "blog.name" . }}
  namespace: {{ .Release.Namespace }}
spec:
  template:
    spec:
      serviceAccountName: {{ include "blog.name" . }}-<<runner>>
      containers:
        - name: web
          image: web
          envFrom:
            {{- include "blog.settings" . | nindent 12 }}
          env:
            {{- if .Values.debug }}
            - name: DEBUG
              value: "1"
            {{- end }}
            - name: PASSWORD
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.database.secret | quote }}
                  key: {{ .Values.database.key }}
            - name: COOKIE
              valueFrom:
                secretKeyRef:
                  name: {{ include "blog.name" . }}-<<session>>
                  key: <<cookie>>
            {{- toYaml .Values.extraEnv | nindent 12 }}
      volumes:
        {{- range .Values.mounts }}
        - name: {{ .name }}
          secret:
            secretName: {{ .secretName }}
        {{- end }}
`,
  'chart/templates/secrets.yaml': `# needed by chart/values.yaml: secret: database
{ apiVersion: v1, kind: Secret, metadata: { name: database }, stringData: { password: hunter2 } }
---
# needed by chart/values.yaml: secretName: licence
{ apiVersion: v1, kind: Secret, metadata: { name: licence }, stringData: { text: hunter2 } }
---
{ apiVersion: v1, kind: Secret, metadata: { name: postmaster }, stringData: { address: hunter2 } }
---
# needed by chart/templates/deployment.yaml: -session
{ apiVersion: v1, kind: Secret, metadata: { name: "{{ .Release.Name }}-session" }, stringData: { cookie: hunter2 } }
---
{ apiVersion: v1, kind: Secret, metadata: { name: "{{ .Release.Name }}-settings" }, stringData: { mode: hunter2 } }
`,
  'chart/templates/rbac.yaml': `# needed by chart/templates/deployment.yaml: serviceAccountName
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "blog.name" . }}-runner
  namespace: {{ .Release.Namespace }}
---
# needed by chart/templates/rbac.yaml: }}-reader
{ ${RBAC}, kind: ClusterRole, metadata: { name: blog-reader }, rules: [] }
---
${RBAC}
kind: ClusterRoleBinding
metadata:
  name: {{ include "blog.name" . }}-reads
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "blog.name" . }}-<<reader>>
subjects:
  - kind: ServiceAccount
    name: {{ include "blog.name" . }}-<<runner>>
    namespace: <<default>>
`,
};

export const unmarked = (files) =>
  Object.fromEntries(Object.entries(files).map(([path, text]) => [path, text.replace(/<<(.*?)>>/g, '$1')]));
