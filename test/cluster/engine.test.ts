import { parseAllDocuments } from 'yaml';
import { connector } from '../../shared/adapters/kube/registered';
import { decide, groundsOf } from '../../shared/domain/policy/decide';
import { policySchema } from '../../shared/domain/policy/schema';
import { inspect } from '../../shared/engine/inspect/inspect';
import { REPAIRS, repairNamed, subjectOf } from '../../shared/engine/repairs/registry';
import { runPlan } from '../../shared/engine/steps/run-plan';
import { CHART, helm } from '../lab/chart';
import { CLUSTER_OPERATORS, startControlPlane } from '../lab/control-plane';
import { cleanUp, eventually } from '../lab/processes';
import { stageOn, TLS, tlsData } from '../lab/stage';
import { workshopOn } from '../lab/workshop';

let plane, stage, kube;

beforeAll(async () => {
  plane = await startControlPlane();
  stage = stageOn(plane);
  kube = connector()({ server: plane.server, caCertificate: plane.ca, credentials: { token: plane.token } });
});
afterAll(cleanUp);

test('the engine confirms and repairs with a client and a journal alone, and policy rules on its outcome', async () => {
  const namespace = await stage.namespace();
  await stage.secret(namespace, 'cert', await tlsData());
  const [fact, origin] = [
    { kind: 'secret-type-mismatch', namespace, name: 'cert', wantedType: TLS },
    { source: 'events', namespace },
  ];
  const { subject, trusted } = subjectOf(fact, origin);
  const look = () =>
    inspect(repairNamed(subject.repair), subject, [{ fact, origin, trusted, firstSeen: 0, lastSeen: 0 }], {
      kube,
      now: 0,
    });
  const outcome = await look();
  const ruling = (mode) =>
    decide(policySchema.parse({}), { name: 'lab', mode, labels: {} }, subject, groundsOf(outcome), 0).action;
  expect([outcome.code, ruling('enforce'), ruling('observe')]).toEqual(['secret-type-mismatch', 'auto', 'observe']);

  const run = { id: 'one', plan: outcome.plan, by: 'test', startedAt: 0, phase: 'applying', done: 0, stepStates: [{}] };
  const journal = async (_, changes) => void Object.assign(run, changes);
  await runPlan(
    { ...run },
    { kube, incident: 'none', target: subject.target, now: Date.now, checkConsent: async () => {}, journal },
  );
  expect([run.phase, (await look()).verdict]).toEqual(['applied', 'healthy']);
});

test('a repair that is one object diagnoses a cluster-scoped custom resource, from finding to recheck', async () => {
  await plane.admin.create(CLUSTER_OPERATORS);
  const { apiVersion } = await eventually(() =>
    plane.admin.create({ kind: 'ClusterOperator', metadata: { name: 'ingress' } }),
  );
  const target = { apiVersion, kind: 'ClusterOperator', name: 'ingress', clusterScoped: true };
  REPAIRS.unshift({
    ...{ name: 'operator', facts: ['secret-missing'], codes: { 'operator-broken': 'It is broken.' }, needs: [] },
    claim: (_, { kind }) => (kind === 'ClusterOperator' ? { target } : undefined),
    explain: () => undefined,
    inspect: async ({ kube, target }) =>
      (await kube.get(target))
        ? { verdict: 'diagnosis', code: 'operator-broken', summary: 'It is broken.', advice: 'Delete it.' }
        : { verdict: 'healthy', reason: 'It is gone.' },
  });
  try {
    const shop = await workshopOn(plane);
    const incident = await shop.handle(
      { kind: 'secret-missing', name: 'key' },
      { kind: 'ClusterOperator', name: 'ingress' },
    );
    expect(await shop.show(incident)).toMatchObject({
      state: 'needs-human',
      code: 'operator-broken',
      target,
      namespaceGuessed: false,
      evidence: [{ trusted: true }],
    });
    await plane.admin.delete('ClusterOperator', undefined, 'ingress');
    await shop.settle(20_000);
    expect((await shop.show(incident)).state).toBe('resolved');
  } finally {
    REPAIRS.shift();
  }
});

describe.each(REPAIRS.filter(({ needs }) => needs.length > 0))('what $name declares', ({ needs }) => {
  test("is what the chart's values give", async () => {
    const flags = needs.flatMap(({ chartValue }) => ['--set', `${chartValue}=true`]);
    const { stdout } = await helm(['template', 'fleetmend', CHART, '--kube-version', '1.34.0', ...flags], {
      url: 'https://a.example',
    });
    const switches = needs.map(({ chartValue }) => chartValue.split('.')[2].toLowerCase());
    const rules = parseAllDocuments(stdout)
      .map((each) => each.toJS())
      .filter((each) => each?.rules && switches.some((name) => each.metadata.name.replaceAll('-', '').endsWith(name)))
      .flatMap((each) => each.rules);
    const given = rules.flatMap(({ verbs, resources }) =>
      verbs.flatMap((verb) => resources.map((each) => `${verb} ${each}`)),
    );
    const declared = needs
      .flatMap(({ rights }) => rights)
      .map(({ verb, resource, subresource }) => `${verb} ${[resource, subresource].filter(Boolean).join('/')}`);
    expect(given).toEqual(expect.arrayContaining(declared));
  });
});
