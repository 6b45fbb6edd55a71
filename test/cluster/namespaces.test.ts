import { definition, startControlPlane } from '../lab/control-plane';
import { base64 } from '../lab/kube-api';
import { cleanUp, eventually } from '../lab/processes';
import { denial, rule, stageOn, TLS, tlsData, typeError, typeErrorIn } from '../lab/stage';
import { AUTO, workshopOn } from '../lab/workshop';

const MINUTE = 60_000;
let plane, admin, stage, tls, ci, prod, name, runner, shop;
let serial = 0;

beforeAll(async () => {
  plane = await startControlPlane();
  [admin, stage, tls] = [plane.admin, stageOn(plane), await tlsData()];
});
beforeEach(async () => {
  [ci, prod, name] = [await stage.namespace(), await stage.namespace(), `site-${++serial}-tls`];
  runner = { source: 'logs', namespace: ci, kind: 'Pod', name: 'runner-0', serviceAccount: 'runner' };
  shop = await workshopOn(plane, AUTO);
});
afterAll(cleanUp);

const typeIn = async (namespace) => (await admin.get('Secret', namespace, name)).type;
const fromRelease = (release, namespace) => ({
  annotations: { 'meta.helm.sh/release-name': release, 'meta.helm.sh/release-namespace': namespace },
});
const helmError = () => `cannot patch "${name}" with kind Secret: ${typeError(name)}`;

/** Reports, and returns all that the API then lists. */
async function outcomeOf(text, origin) {
  await shop.report(text, origin);
  await shop.settle();
  return shop.listed();
}
const asking = (namespace, more) => [{ state: 'awaiting-approval', target: { namespace }, ...more }];

describe("with a namesake in the reporter's own namespace, and a policy of auto", () => {
  beforeEach(() => Promise.all([ci, prod].map((namespace) => stage.secret(namespace, name, tls))));

  test.each([
    ["Helm's server-side apply", () => `server-side apply failed for object ${prod}/${name} /v1, Kind=Secret: `],
    ["Helm's client-side apply", () => `UPGRADE FAILED: cannot patch "${name}" with kind Secret: `],
    ['kubectl', () => 'The '],
    ['Argo CD', () => 'one or more objects failed to apply, reason: error when patching "/dev/shm/77": '],
    ['Config Sync', () => `KNV2009: failed to apply Secret, ${prod}/${name}: `],
    ['a tool that nobody has heard of', () => `shipping ${prod}/${name} went badly: `],
  ])('%s is asked about in the other', async (_, words) => {
    const listed = await outcomeOf(words() + typeError(name), runner);
    expect(listed).toMatchObject(asking(prod));
    await shop.decide('approve', listed[0]);
    expect([await typeIn(ci), await typeIn(prod)]).toEqual(['Opaque', TLS]);
  });

  test('a report that comes just after the repair does not turn on the namesake', async () => {
    await shop.decide('approve', (await outcomeOf(helmError(), runner))[0]);
    expect(await outcomeOf(helmError(), runner)).toMatchObject([{ state: 'repaired', target: { namespace: prod } }]);
  });

  test('bare words are a guess: nothing is deleted unasked, and the other namespace is named', async () => {
    const listed = await outcomeOf(typeError(name), { namespace: ci, kind: 'Deployment', name: 'app' });
    expect(listed).toMatchObject(asking(ci, { namespaceGuessed: true }));
    expect(listed[0].risks.at(-1)).toContain(`also in ${prod}`);
  });

  test.each([
    ['only its own', () => [ci], () => asking(ci)],
    ['only the other', () => [prod], () => asking(prod)],
    [
      'both',
      () => [ci, prod],
      () => [{ state: 'needs-human', advice: expect.stringContaining('there is one that fits it in') }],
    ],
  ])("bare words in the log of a pod that may write %s follow the pod's rights", async (_, namespaces, expected) => {
    for (const namespace of namespaces()) {
      await stage.grant(`${ci}/runner`, namespace, [rule('', 'secrets', 'patch')]);
      await eventually(() => stage.allowed(`${ci}/runner`, { verb: 'patch', resource: 'secrets', namespace }));
    }
    expect(await outcomeOf(typeError(name), runner)).toMatchObject(expected());
  });

  test('an Event about the Secret itself leaves no doubt', async () => {
    const listed = await outcomeOf(typeError(name), { namespace: ci, kind: 'Secret', name });
    expect(listed).toMatchObject([{ state: 'repaired', namespaceGuessed: false }]);
  });

  test('policy can match on whether the namespace was guessed', async () => {
    await shop.policy({ rules: [{ match: { namespaceGuessed: true }, action: 'observe' }] });
    await shop.report(typeErrorIn(prod, name), { namespace: prod });
    const states = (await outcomeOf(typeError(name), { namespace: ci })).map(({ target, state }) => [
      target.namespace,
      state,
    ]);
    expect(Object.fromEntries(states)).toEqual({ [ci]: 'observed', [prod]: 'repaired' });
  });
});

describe("a HelmRelease's Event", () => {
  const report = (namespace) =>
    outcomeOf(`Helm upgrade failed for release ${namespace}/api with chart api@2.0.0: ${helmError()}`, {
      namespace: ci,
      kind: 'HelmRelease',
      name: 'api',
    });

  test.each([true, false])("is about its release's Secret (a namesake beside it: %s)", async (hasNamesake) => {
    if (hasNamesake) await stage.secret(ci, name, tls);
    await stage.secret(prod, name, tls);
    expect(await report(prod)).toMatchObject(asking(prod));
  });

  test('even where the chart puts that outside the namespace of the release', async () => {
    const third = await stage.namespace();
    await stage.secret(prod, name, tls, fromRelease('other', prod));
    await stage.secret(third, name, tls, fromRelease('api', prod));
    expect(await report(prod)).toMatchObject(asking(third));
  });
});

test.each([
  [
    'type',
    () => typeError(name),
    async () => [await stage.secret(ci, name, tls, {}, { type: TLS }), await stage.secret(prod, name, tls)],
  ],
  [
    'key',
    () => `key "url" not found in secret "${name}"`,
    async () => [await stage.secret(ci, name, { url: base64('x') }), await stage.secret(prod, name, {})],
  ],
  ['token', () => `serviceaccount ${name} does not have a token`, () => stage.account(prod, name)],
])('a guess is not closed as healthy while a namesake elsewhere has the wrong %s', async (_, words, prepare) => {
  await prepare();
  expect(await outcomeOf(words(), runner)).toMatchObject([
    { target: { namespace: prod }, state: expect.stringMatching(/awaiting-approval|needs-human/) },
  ]);
});

test('a Secret that is there, and goes on being reported missing, is wanted somewhere else', async () => {
  await stage.secret(ci, name, {});
  const report = () => outcomeOf(`secrets "${name}" not found`, runner);
  expect(await report()).toMatchObject([{ state: 'resolved' }]);
  shop.skip(3 * MINUTE);
  expect(await report()).toMatchObject([{ state: 'needs-human', advice: expect.stringContaining('looks in another') }]);
  await shop.settle(21 * MINUTE);
  expect(await shop.listed()).toMatchObject([{ state: 'resolved' }]);
});

test("a deployer's guess makes nothing unasked in the deployer's own namespace", async () => {
  await shop.policy({ ...AUTO, secretSources: [{ match: { name }, selfSigned: { dnsNames: ['a'] } }] });
  const origin = { namespace: ci, kind: 'Kustomization', name: 'apps' };
  expect(await outcomeOf(`secrets "${name}" not found`, origin)).toMatchObject(asking(ci));
});

describe("cert-manager's Secrets", () => {
  const missing = () => `error getting the solver's credentials: secrets "${name}" not found`;
  const clusterIssuer = { namespace: 'default', kind: 'ClusterIssuer', name: 'acme' };
  const wantedInPki = () => [
    {
      state: 'needs-human',
      target: { namespace: 'pki' },
      advice: expect.stringMatching(
        new RegExp(`only from its own namespace.*exists in ${prod}, but it is wanted in pki`),
      ),
    },
  ];
  beforeEach(() => stage.secret(prod, name, {}));

  test('with cert-manager out of sight, the advice says where the Secret is, and where to look', async () => {
    expect(await outcomeOf(missing(), clusterIssuer)).toMatchObject([
      {
        state: 'needs-human',
        advice: expect.stringMatching(new RegExp(`cluster-resource-namespace.*only in ${prod}`)),
      },
    ]);
  });

  describe('once it is installed', () => {
    beforeAll(async () => {
      await stage.namespace('pki');
      const labels = { 'app.kubernetes.io/name': 'cert-manager' };
      const containers = [{ name: 'a', image: 'a', args: ['--cluster-resource-namespace=$(POD_NAMESPACE)'] }];
      await admin.create({
        kind: 'Deployment',
        metadata: { namespace: 'pki', name: 'cert-manager', labels },
        spec: {
          replicas: 0,
          selector: { matchLabels: labels },
          template: { metadata: { labels }, spec: { containers } },
        },
      });
      await admin.create(definition('Challenge', 'Namespaced'));
    });

    test("a ClusterIssuer's is wanted in cert-manager's namespace, and the incident ends when it is there", async () => {
      expect(await outcomeOf(missing(), clusterIssuer)).toMatchObject(wantedInPki());
      await stage.secret('pki', name, {});
      await shop.settle(6000);
      expect(await shop.listed()).toMatchObject([{ state: 'resolved' }]);
    });

    test.each([
      ['ClusterIssuer', wantedInPki],
      ['Issuer', () => [{ state: 'resolved' }]],
    ])("a Challenge's follows its %s", async (kind, expected) => {
      const metadata = { namespace: prod, name: 'dns' };
      await eventually(() => admin.create({ kind: 'Challenge', metadata, spec: { issuerRef: { kind } } }));
      expect(await outcomeOf(missing(), { ...metadata, kind: 'Challenge' })).toMatchObject(expected());
    });
  });
});

describe('rules mean what they say', () => {
  test('ignore holds for a report that cannot be placed', async () => {
    await shop.policy({ rules: [{ match: { name }, action: 'ignore' }] });
    await shop.report(typeError(name), { source: 'status', kind: 'ClusterOperator', name: 'api' });
    await shop.settle(MINUTE + 1000);
    expect([await shop.listed(), await shop.listed('ignored=true')]).toMatchObject([[], [{ ignored: true }]]);
  });

  test('auto for a namespace does not match a cluster-wide grant, so a later rule does', async () => {
    await shop.policy({ rules: [{ match: { namespace: ci }, action: 'auto' }, { action: 'observe' }] });
    await stage.account(ci, 'runner');
    expect(await outcomeOf(denial(`${ci}/runner`, 'list', 'nodes'), runner)).toMatchObject([{ state: 'observed' }]);
  });

  test.each([
    [
      'clusterLabels',
      { rules: [{ match: { clusterLabels: { env: 'prod*' } }, action: 'approve' }] },
      'awaiting-approval',
    ],
    ['protectedNamespaces', { protectedNamespaces: ['team-*'] }, 'needs-human'],
  ])('a glob works in %s', async (_, policy, state) => {
    await shop.call('PATCH', '/v1/clusters/lab', { labels: { env: 'prod-eu' } });
    await shop.policy(policy);
    await stage.secret(ci, name, tls);
    expect(await outcomeOf(typeErrorIn(ci, name), runner)).toMatchObject([{ state }]);
  });
});

test("a namesake that fits is named, though the pod's account can reach only a sound one", async () => {
  await stage.secret(ci, name, tls, {}, { type: TLS });
  await stage.secret(prod, name, tls);
  await stage.grant(`${ci}/runner`, ci, [rule('', 'secrets', 'get update')]);
  shop.skip(MINUTE);
  await outcomeOf(`Error: Failed to update secret: ${typeError(name)}`, runner);
  expect(await shop.listed()).toMatchObject([{ state: 'needs-human', advice: expect.stringContaining(prod) }]);
});
