import type { Workload } from '../../findings/pods';
import type { FactOf } from '../../findings/schema';
import { VALUE_FLAWS, type ValueFlaw } from '../../findings/value-flaws';
import { distinct, plain, some } from '../../util/text';
import { joined, naming, type Words } from '../../util/words';
import { podsStillAffected } from '../clues/complaints';
import { hostNamesOf, hostsMissingFrom } from '../clues/key-pairs';
import { MEND_OF_FLAW, mendedValue } from '../clues/mends';
import { ownerOf } from '../clues/ownership';
import { describeReading, keysOf, type Reading, readingsOf } from '../clues/readings';
import { isStillReported } from '../clues/reports';
import { dropsLineEnding } from '../clues/servers';
import { describeOrigin } from '../clues/value-origins';
import { codeOfFlaw, shapesOf } from '../clues/value-shapes';
import { isSameWorkload, type Pod, stateOf, workloadsIn } from '../clues/workloads';
import { usesOf } from '../graph/around';
import { describeRef, type KubeReader, type Live, may, pathOf, type Ref } from '../kube';
import { makePlan } from '../steps/plan';
import { type Evidence, healthy, needOf, type Proposal, type Repair } from './repair';

type Flawed = FactOf<'secret-value-flawed'>;

const CODES = {
  'secret-value-malformed': 'A value in a Secret has a shape that its workload cannot use.',
  'key-pair-mismatch': 'A certificate does not fit its private key, or its chain is in the wrong order.',
  'certificate-lacks-host': 'A certificate is not for a host that it must serve.',
};
type Code = keyof typeof CODES;

const NO_NEWLINE = '"echo" adds a newline unless it is given -n, and so do most editors.';
const NEXT_STEPS: Record<ValueFlaw, string> = {
  newline: `Take the newline off. ${NO_NEWLINE}`,
  crlf: 'Take the line ending off. It probably came from a file that was saved on Windows.',
  space: 'Take the space off.',
  quoted: 'Take the quotation marks off. "kubectl create secret --from-env-file" keeps them.',
  empty: 'Give it its value. A variable or a chart value was probably not set when the Secret was made.',
  template: 'Find out why the tool that should fill it in or decrypt it did not run, or give it its real value.',
  placeholder: 'Give it its real value.',
  'base64-twice':
    'Encode it only once. stringData, "kubectl create secret" and the b64enc function each take the plain value.',
  'not-text': 'Encode it in base64, or put it under stringData.',
  'not-base64': 'Store the value in base64. Under data, it is then encoded a second time.',
  'not-pem': 'Store the whole PEM file, with its BEGIN and END lines and real line breaks.',
  'chain-order': "Put the server's own certificate first, and then each issuer in turn.",
  'key-mismatch':
    'Store the private key that this certificate was issued for, or issue a new certificate for this key.',
  'lacks-host': 'Issue the certificate again with that host, or name a Secret that has one for it.',
};

const describeFlaw = ({ key, flaw, ...secret }: Flawed): string =>
  `The value under ${key} in Secret ${pathOf(secret)} ${VALUE_FLAWS[flaw]}.`;

async function whoLacksHost(kube: KubeReader, ref: Ref<'Secret'>, secret: Live<'Secret'>): Promise<Words | undefined> {
  const names = hostNamesOf(secret);
  for (const { by, hosts = [] } of names ? await usesOf(kube, ref) : []) {
    const lacked = hostsMissingFrom(names ?? [], hosts);
    if (lacked.length > 0)
      return naming([by.namespace], `${by.kind} ${by.name} serves ${plain(some(lacked))} with it.`);
  }
  return undefined;
}

/** Who still needs the flawed value, as a sentence. Nothing if nobody does, or if they work in spite of it. */
async function whoNeeds(
  kube: KubeReader,
  ref: Ref<'Secret'>,
  secret: Live<'Secret'>,
  report: Evidence<Flawed>,
  now: number,
): Promise<Words | undefined> {
  const { fact, origin } = report;
  if (fact.flaw === 'lacks-host') return whoLacksHost(kube, ref, secret);
  if (origin.workload && origin.namespace === ref.namespace) {
    const readings = (await podsStillAffected(kube, report, now)).flatMap((pod) =>
      readingsOf(pod, ref.name, keysOf(secret)),
    );
    const reading = readings.find(({ key }) => key === fact.key);
    if (reading) return `${origin.workload.kind} ${origin.workload.name} reads it as ${describeReading(reading)}.`;
    if (!fact.key.startsWith('tls.')) return undefined;
  }
  const users = (await usesOf(kube, ref)).filter(
    ({ activity, use }) =>
      activity === 'active' && ((!origin.workload && ['scan', 'secrets'].includes(origin.source)) || use === 'tls'),
  );
  if (users.length > 0)
    return naming(
      users.map(({ by }) => by.namespace),
      `It is used by ${some(distinct(users.map(({ by }) => `${by.kind} ${by.name}`)), 3)}.`,
    );
  // A controller can also be told of a certificate in its own settings.
  return origin.namespace !== ref.namespace && isStillReported([report], now)
    ? 'A controller cannot load it.'
    : undefined;
}

type Offer = Pick<Proposal, 'plan' | 'askBecause' | 'mustAskBecause' | 'risks' | 'restarts'>;

/** A plan, if the flaws can be mended with certainty. Otherwise why not, unless they simply need a person's value. */
async function offerMend(
  kube: KubeReader,
  ref: Ref<'Secret'>,
  secret: Live<'Secret'>,
  facts: Flawed[],
  reporters: (Workload | undefined)[],
): Promise<Offer | { whyNot?: string }> {
  if (facts.some(({ isOneOfSeveral }) => isOneOfSeveral))
    return {
      whyNot:
        'Several values would give this error, and fleetmend cannot tell which one does. Change only the one that the failing call sends.',
    };
  const changes = facts
    .flatMap(({ key, flaw }) => {
      const mend = MEND_OF_FLAW[flaw];
      return mend && mendedValue(secret, key, mend) ? { key, mend } : [];
    })
    .sort((a, b) => (a.key < b.key ? -1 : 1))
    .slice(0, 20);
  if (changes.length === 0) return {};
  const keys = changes.map(({ key }) => key);
  const readingsIn = (pod: Pod): Reading[] =>
    readingsOf(pod, ref.name, keysOf(secret)).filter(({ key }) => keys.includes(key));
  const readers = await workloadsIn(kube, ref.namespace ?? '', (pod) => readingsIn(pod).length > 0);
  const isUnaffected = (pod: Pod): boolean => readingsIn(pod).every((each) => dropsLineEnding(pod, each));
  const hasComplained = (each: Workload): boolean => reporters.some((reporter) => isSameWorkload(reporter, each));
  // The order of a chain is nothing that a program can have come to rely on.
  const isReliedOn = changes.some(({ mend }) => mend === 'strip-newline');
  const working = readers.filter(
    (each) => isReliedOn && !hasComplained(each) && !stateOf(each).trouble && !each.pods.every(isUnaffected),
  );
  if (working.length > 0)
    return {
      whyNot: `But first check ${some(working.map(({ kind, name }) => `${kind} ${name}`))}, which works with the value as it is, and may depend on that.`,
    };
  const why = "Changing a Secret's value always needs approval.";
  return {
    plan: makePlan([{ op: 'mendValue', ref, changes }], [{ test: 'hasKeys', ref, keys }]),
    restarts: readers.filter(hasComplained).map((each) => ({ ...each, secret: ref.name })),
    askBecause: why,
    mustAskBecause: why,
    risks: [
      'If a script or a file made the Secret, correct that too, or the flaw will come back. An undo is possible while the backup is kept, which is seven days.',
    ],
  };
}

export const secretValue: Repair<Flawed, Code> = {
  name: 'secret-value',
  facts: ['secret-value-flawed'],
  codes: CODES,
  needs: [needOf('secret-value', may('create delete patch', 'secrets'))],

  claim: ({ namespace, name }) => (namespace ? { target: { kind: 'Secret', namespace, name } } : undefined),

  async inspect({ target, evidence, kube, now }) {
    const ref = { ...target, kind: 'Secret' } as const;
    const secret = await kube.get(ref);
    if (!secret) return healthy(`There is no ${describeRef(ref)}.`);
    const flawed = evidence.filter(
      ({ fact: { key, flaw } }) => flaw === 'lacks-host' || shapesOf(secret, key).includes(flaw),
    );
    if (flawed.length === 0) return healthy('The value no longer has that flaw.');
    const needs = await Promise.all(flawed.map((report) => whoNeeds(kube, ref, secret, report, now)));
    const facts = distinct(flawed.filter((_, at) => needs[at]).map(({ fact }) => fact));
    const [first] = facts;
    if (!first) return healthy('The workloads that failed on the value work again, or no longer read it.');
    const owner = ownerOf(secret.metadata);
    const described = {
      code: codeOfFlaw(first.flaw),
      owner: owner?.description,
      summary: joined(...facts.slice(0, 5).map(describeFlaw), needs.find(Boolean)),
    };
    const nextSteps = distinct(facts.map(({ flaw }) => NEXT_STEPS[flaw]));
    const reporters = flawed.map(({ origin }) => (origin.namespace === ref.namespace ? origin.workload : undefined));
    const offer = owner || secret.immutable ? {} : await offerMend(kube, ref, secret, facts, reporters);
    if ('plan' in offer) return { verdict: 'plan', ...described, ...offer };
    return {
      ...{ verdict: 'diagnosis', ...described },
      advice: joined(
        ...nextSteps,
        offer.whyNot,
        owner && (await describeOrigin(kube, ref, first.key, owner)),
        secret.immutable && 'The Secret is immutable, so make it again under a new name.',
      ),
    };
  },

  explain: (fact) => ({ summary: describeFlaw(fact), advice: NEXT_STEPS[fact.flaw] }),
};
