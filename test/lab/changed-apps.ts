import fc from 'fast-check';
import { base64 } from './kube-api';
import { binding, mounting, object, reading, workload } from './manifests';
import { rule } from './stage';

// Small applications of random shape, each with one change that either takes something from it or is harmless.

const shapes = fc.record({
  kind: fc.constantFrom('Deployment', 'StatefulSet', 'DaemonSet', 'CronJob', 'Job'),
  reads: fc.constantFrom('variable', 'items', 'projected', 'subPath'),
  source: fc.constantFrom('data', 'stringData', 'SealedSecret', 'ExternalSecret'),
  scope: fc.constantFrom('Role', 'ClusterRole', 'cluster-wide'),
  key: fc.constantFrom('url', 'password', 'config.yaml'),
  verb: fc.constantFrom('get', 'list', 'watch'),
  /** Whether the workload is in another unit than its Secret and its rights. */
  isApart: fc.boolean(),
});

function secretOf({ name, source }, keys) {
  const each = (value) => Object.fromEntries(keys.map((key) => [key, value]));
  const fetched = keys.map((secretKey) => ({ secretKey, remoteRef: { key: secretKey } }));
  return {
    data: object('Secret', `shop/${name}`, { data: each(base64('hunter2')) }),
    stringData: object('Secret', `shop/${name}`, { stringData: each('hunter2') }),
    SealedSecret: object('SealedSecret', `shop/${name}`, { spec: { encryptedData: each('AgB') } }),
    ExternalSecret: object('ExternalSecret', `shop/${name}`, { spec: { data: fetched } }),
  }[source];
}

function userOf({ name, kind, reads, key }) {
  const items = [{ key, path: key }];
  const volumeMounts = [{ name: 'it', mountPath: '/it', subPath: key }];
  const pod = {
    variable: reading(name, key),
    items: mounting(name, { items }),
    projected: { volumes: [{ name: 'it', projected: { sources: [{ secret: { name, items } }] } }] },
    subPath: { ...mounting(name), containers: [{ name: 'main', image: 'stand-in', volumeMounts }] },
  }[reads];
  return workload(kind, `shop/${name}`, { ...pod, serviceAccountName: name });
}

const roleOf = ({ name, scope }, rules) =>
  scope === 'Role' ? object('Role', `shop/${name}`, { rules }) : object('ClusterRole', name, { rules });

const bindingOf = ({ name, scope }, suffix = '', role = name) =>
  binding(
    `${scope === 'cluster-wide' ? '' : 'shop/'}${name}${suffix}`,
    role,
    `shop/${name}`,
    scope === 'Role' ? 'Role' : 'ClusterRole',
  );

const PODS = rule('', 'pods', 'get list watch');
const LEASES = rule('coordination.k8s.io', 'leases', 'get update');

const partsOf = (app) => ({
  secret: secretOf(app, [app.key, 'spare']),
  account: object('ServiceAccount', `shop/${app.name}`),
  role: roleOf(app, [PODS, LEASES]),
  binding: bindingOf(app),
  user: userOf(app),
});

/** Each has the code that it must be reported with, and gives the parts that it replaces. */
export const REMOVALS = {
  secret: ['secret-removed', () => ({ secret: undefined })],
  key: ['secret-key-removed', (app) => ({ secret: secretOf(app, ['spare']) })],
  account: ['serviceaccount-removed', () => ({ account: undefined })],
  binding: ['binding-removed', () => ({ binding: undefined })],
  subject: ['right-removed', (app) => ({ binding: { ...bindingOf(app), subjects: [{ kind: 'User', name: 'ada' }] } })],
  rule: ['right-removed', (app) => ({ role: roleOf(app, [PODS]) })],
  verb: [
    'right-removed',
    (app) => ({ role: roleOf(app, [{ ...PODS, verbs: PODS.verbs.filter((verb) => verb !== app.verb) }, LEASES]) }),
  ],
};

export const HARMLESS = {
  everything: [undefined, (app) => Object.fromEntries(Object.keys(partsOf(app)).map((part) => [part, undefined]))],
  'secret-and-user': [undefined, () => ({ secret: undefined, user: undefined })],
  'unread-key': [undefined, (app) => ({ secret: secretOf(app, [app.key]) })],
  'renamed-key': [undefined, (app) => ({ secret: secretOf(app, ['new']), user: userOf({ ...app, key: 'new' }) })],
  'other-source': [undefined, (app) => ({ secret: secretOf({ ...app, source: 'SealedSecret' }, [app.key]) })],
  'renamed-binding': [undefined, (app) => ({ binding: bindingOf(app, '-new') })],
  'split-rule': [
    undefined,
    (app) => ({ role: roleOf(app, [LEASES, ...PODS.verbs.map((verb) => rule('', 'pods', verb))]) }),
  ],
  'other-binding': [
    undefined,
    (app) => ({
      role: roleOf(app, [PODS]),
      more: roleOf({ ...app, name: `${app.name}-more` }, [LEASES]),
      moreBound: bindingOf(app, '-more', `${app.name}-more`),
    }),
  ],
};

/** `each` applications for every change. Their `before` and `after` hold their objects, by part. */
export function changedApps(changes, prefix, each, seed) {
  const kinds = Object.entries(changes);
  return fc.sample(shapes, { seed, numRuns: kinds.length * each }).map((shape, at) => {
    const [what, [code, change]] = kinds[at % kinds.length];
    const app = { ...shape, name: `${prefix}-${what}-${at}` };
    return { ...app, code, before: partsOf(app), after: { ...partsOf(app), ...change(app) } };
  });
}
