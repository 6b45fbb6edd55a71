import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { ALL_REPAIRS, BACKEND_CHART, CHART, helm } from '../../lab/chart';
import { FIXED_URL, PUBLIC_URL } from '../back-end';

// What a user writes: the policy, and the values of the two charts.

const SECRET_SOURCES = [
  { name: 'web-pair', match: { name: '{app}-pair' }, selfSigned: { dnsNames: ['{app}.{namespace}'], days: 9 } },
  { name: 'login', match: { name: 'login' }, copy: { namespace: 'library', sync: true } },
];

export const FIRST_POLICY = {
  graceSeconds: 600,
  rules: [{ match: { repair: 'missing-secret' }, action: 'auto' }],
  budgets: { perClusterPerHour: 50, perFleetPerHour: 500 },
  secretSources: SECRET_SOURCES,
  // Some clusters here are one control plane under several names, so a scan would find the faults of the others.
  scan: { intervalSeconds: 30 * 86_400 },
};

const GIT = { provider: 'github', url: FIXED_URL, repository: 'ops/clusters-1', path: 'fixes/{cluster}' };

export const POLICY = {
  ...FIRST_POLICY,
  rules: [
    { match: { namespace: 'observed' }, action: 'observe' },
    { match: { repair: 'token', namespace: 'ignored', clusterLabels: { env: 'staging' } }, action: 'ignore' },
    { name: 'two-people', match: { namespace: ['one-of-two', 'two-of-two'] }, action: 'approve', approvals: 2 },
    { name: 'to-git', match: { namespace: 'pull-*' }, action: 'pull-request' },
    { match: { namespace: 'latched' }, action: 'auto' },
    { match: { namespace: 'fix-forbidden', verbs: 'list', resources: ['pods'], scope: 'namespace' }, action: 'never' },
    ...FIRST_POLICY.rules,
  ],
  protectedNamespaces: ['vault'],
  git: [GIT],
  slack: {
    channel: 'C0MAIN',
    approvers: ['U0ONCALL'],
    routes: [{ match: { repair: 'rbac' }, channel: 'C0RBAC' }],
  },
  sinks: [
    { name: 'audit', type: 'webhook', url: `${FIXED_URL}/audit`, match: { namespace: ['granted', 'undelivered'] } },
    { name: 'on-call', type: 'pagerduty', url: `${FIXED_URL}/on-call`, match: { repair: 'rbac' }, states: ['failed'] },
  ],
  teams: [
    {
      name: 'shop',
      namespaces: ['shop-*'],
      clusterLabels: { env: 'staging' },
      groups: ['shop-developers'],
      scope: 'approve',
      slack: { channel: 'C0PROD', approvers: ['U0SHOP'] },
    },
  ],
  access: [{ groups: ['approvers'], scope: 'approve' }],
  rollout: {
    waves: ['staging', 'prod'].map((env) => ({ name: env, clusterLabels: { env } })),
    soakSeconds: 3600,
  },
};

const CHART_VALUES = {
  url: PUBLIC_URL,
  existingSecret: 'forwarder-token',
  protectedNamespaces: ['vault'],
  forwarder: { statusKinds: ['widgets.example.com'], maxLogStreams: 50 },
  agent: { enabled: true, mode: 'enforce', namespaces: ['shop-*'], secretSources: SECRET_SOURCES, replicas: 2 },
  repairer: { readNamespaces: ['shop'], repairs: ALL_REPAIRS },
};

const BACKEND_CHART_VALUES = {
  publicUrl: PUBLIC_URL,
  existingSecret: 'settings',
  policy: FIRST_POLICY,
  persistence: { size: '20Gi', storageClassName: 'fast' },
  tls: { existingSecret: 'tls' },
  ingress: { enabled: true, host: 'fleetmend.example.com', tlsSecret: 'tls' },
  proxy: { url: 'http://proxy.example' },
  serviceMonitor: { enabled: true, tokenSecret: 'read' },
};

/** The text of each file, by its name. */
export async function settingsFiles() {
  // "helm upgrade --reuse-values" brings the old chart's defaults along.
  const defaultsOf = (chart) => stringify(parse(readFileSync(join(chart, 'values.yaml'), 'utf8')));
  const rendered = await helm(['template', 'fleetmend', CHART, '--kube-version', '1.34.0'], {
    url: PUBLIC_URL,
    repairer: { repairs: ALL_REPAIRS },
  });
  if (rendered.code !== 0) throw new Error(rendered.stderr);
  return {
    'policy.yaml': stringify(POLICY),
    'chart-values.yaml': stringify(CHART_VALUES),
    'chart-defaults.yaml': defaultsOf(CHART),
    'chart-rendered.yaml': rendered.stdout,
    'backend-chart-values.yaml': stringify(BACKEND_CHART_VALUES),
    'backend-chart-defaults.yaml': defaultsOf(BACKEND_CHART),
  };
}
