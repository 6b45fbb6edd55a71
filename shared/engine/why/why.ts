import { isSymptom } from '../../findings/namespaces';
import { customGroupOf, rowOf } from '../../graph/table';
import { counted, distinct } from '../../util/text';
import { type AnyObject, as } from '../graph/references';
import { describeRef, type Live } from '../kube';
import type { WhyAnswer } from './answer';
import { whyCan } from './can';
import { type Traced, traceCauses } from './causes';
import type { Cluster } from './cluster';
import { checkNamespace, findObject, isSameRef, parseObject, refTo, requireNamespace } from './find';
import { hintAtPassword, isAboutOtherAccount } from './hints';
import { kindsNamed } from './kinds';
import { type Sources, saidByPod } from './logs';
import { nearReader } from './reader';
import { checkReferences } from './references';
import { lastSeenOf, readWarnings, reportedAbout, warningsAbout, withCollectedSecrets } from './reports';
import { bindingsOf, parseRight } from './rights';
import { describeSighting, merged, withoutValues } from './sightings';
import { markBroken } from './tree';
import { describeEvent, troublesOfConditions, troublesOfPod } from './troubles';
import { USED_KINDS } from './used-by';
import { type Stop, walk } from './walk';

const MAX_WARNINGS = 2;
const MAX_SEEN = 12;
/** A container's own state says more than these Events. */
const SAID_BY_STATE = ['BackOff', 'Failed', 'FailedScheduling', 'BackoffLimitExceeded'];

export interface WhyQuestion {
  /** As `KIND/NAME`. */
  object: string;
  namespace: string;
  /** A right to ask about, as `VERB RESOURCE`. */
  can?: string;
  /** The namespace that `can` asks about, if it is not the object's. */
  in?: string;
  /** Set if `can` asks about every namespace. */
  allNamespaces?: boolean;
  now: number;
  onProgress?(text: string): void;
}

function troublesOf(stop: Stop, warnings: Live<'Event'>[], now: number): string[] {
  const { object, problems = [] } = stop;
  const own = object.kind === 'Pod' ? troublesOfPod(as('Pod', object), now) : troublesOfConditions(object);
  const events = warningsAbout(stop, warnings, now)
    .filter(({ reason = '' }) => !SAID_BY_STATE.includes(reason))
    .sort((a, b) => lastSeenOf(b) - lastSeenOf(a));
  const latest = events.filter((event, at) => events.findIndex(({ reason }) => reason === event.reason) === at);
  return [...problems, ...own, ...latest.slice(0, MAX_WARNINGS).map(describeEvent)];
}

/** Whether a cause was found through something that the stop, or one of its controllers or pods, has reported. */
const isExplained = ({ link, makers }: Stop, traced: Traced[]): boolean =>
  traced.some(({ sightings }) =>
    sightings.some(
      ({ origin, affected = origin }) =>
        origin.source !== 'scan' && [link, ...makers, ...link.children].some((each) => isSameRef(each, affected)),
    ),
  );

/** Whether it is a binding with no role that the cause of a denial already names. */
const isPartOfDenial = ({ cause: { code, target } }: Traced, traced: Traced[]): boolean =>
  code === 'binding-role-missing' &&
  target.kind.endsWith('Binding') &&
  traced
    .filter(({ cause }) => cause.code === code)
    .flatMap(({ sightings }) => sightings)
    .some(({ fact }) => fact.kind === 'rbac-denied' && (target.namespace ?? fact.namespace) === fact.namespace);

function verdictOf(
  what: string,
  { causes, unread }: Pick<WhyAnswer, 'causes' | 'unread'>,
  isFailing: boolean,
  isPasswordRefused: boolean,
): Pick<WhyAnswer, 'verdict' | 'summary'> {
  if (causes.length > 0)
    return { verdict: 'credential', summary: `${what} has ${counted(causes.length, 'credential fault')}.` };
  const isWhole = unread.length === 0;
  if (isPasswordRefused)
    return {
      verdict: 'failing',
      summary: `${what} is not working. A password is refused, and nothing that was read shows why.`,
    };
  if (isFailing)
    return {
      verdict: 'failing',
      summary: isWhole
        ? `${what} is not working, but no Secret, account or right was found to be the cause.`
        : `${what} is not working. Nothing that could be read shows a Secret, account or right to be the cause.`,
    };
  return isWhole
    ? { verdict: 'healthy', summary: `Nothing wrong was found with ${what}.` }
    : { verdict: 'unsure', summary: `Nothing wrong was found with ${what}, but not everything could be read.` };
}

async function whyFailing(sources: Sources, object: AnyObject, { onProgress }: WhyQuestion): Promise<WhyAnswer> {
  const { reader, now } = sources;
  const { kube } = reader;
  const isAccount = object.kind === 'ServiceAccount';
  const [stops, warnings, bound] = await Promise.all([
    walk(kube, object, now),
    readWarnings(kube, object.metadata.namespace),
    isAccount ? bindingsOf(kube, refTo(object), now) : undefined,
  ]);
  const tree = (stops[0] as Stop).link;
  tree.children.unshift(...(bound?.links ?? []));

  onProgress?.('Reading logs, and what it uses');
  const pods = stops.filter((stop) => stop.object.kind === 'Pod');
  const [checked, ...reported] = await Promise.all([
    checkReferences(kube, stops, now),
    ...stops.map((stop) => reportedAbout(sources, stop, warnings)),
    ...pods.map((stop) => saidByPod(sources, as('Pod', stop.object))),
  ]);
  const said = await withCollectedSecrets(kube, await withoutValues(reader, stops, merged(reported.flat())));
  const failingPods = pods.filter(({ isFailing }) => isFailing).map((stop) => as('Pod', stop.object));
  const passedOn = said.filter((each) => isAboutOtherAccount(each, pods));
  const sightings = [
    ...said.filter((each) => !passedOn.includes(each)),
    ...checked.sightings,
    ...(bound?.sightings ?? []),
  ];
  const all = await traceCauses(sightings, { reader, now, failingPods, onProgress });
  // A pod's other faults are not its account's.
  const isOwn = ({ cause, sightings }: Traced): boolean =>
    isSameRef(cause.target, tree) || sightings.some(({ origin }) => origin.kind !== 'Pod');
  const traced = isAccount ? all.filter(isOwn) : all;
  for (const { sightings, trail } of traced)
    markBroken(tree, sightings[0]?.affected ?? sightings[0]?.origin ?? {}, trail);

  const failing = stops.filter((stop) => stop.isFailing && !(isAccount && stop.object.kind === 'Pod'));
  const signs = traced.length > 0 || isAccount ? [] : said.filter(({ fact, phrase }) => phrase && isSymptom(fact));
  const hint = await hintAtPassword(kube, signs, failingPods);
  const seen = distinct([
    ...failing.filter((stop) => !isExplained(stop, traced)).flatMap((stop) => troublesOf(stop, warnings, now)),
    ...signs.map(describeSighting),
    ...(hint ? [hint] : []),
    ...passedOn.map((each) => `${describeSighting(each)}. That is not the account that the pod runs as.`),
    ...(traced.length > 0 ? [] : checked.remarks),
  ]).slice(0, MAX_SEEN);
  const ownCauses = traced.filter((each) => !isPartOfDenial(each, traced));
  const causes = [...new Map(ownCauses.map(({ cause }) => [cause.summary, cause])).values()];
  const found = { tree, causes, seen, unread: reader.unread() };
  return { ...verdictOf(describeRef(tree), found, failing.length > 0, hint !== undefined), ...found };
}

/** Walks from an object to the cause of its failure. It only reads, and throws for bad input. */
export async function answerWhy(cluster: Cluster, question: WhyQuestion): Promise<WhyAnswer> {
  const { namespace, can, allNamespaces, now } = question;
  const { kind, name } = parseObject(question.object, 'deployment/api');
  for (const each of [namespace, question.in ?? namespace]) checkNamespace(each);
  if (can === undefined && (question.in || allNamespaces))
    throw new Error('--in and --all-namespaces say where a right is wanted, so they need --can.');
  if (question.in && allNamespaces) throw new Error('Give either --in or --all-namespaces.');

  const kinds = await kindsNamed(cluster, kind);
  if (kinds.every((each) => each.kind !== 'ServiceAccount' && USED_KINDS.includes(each.kind)))
    throw new Error(
      `Start from what fails, such as a workload, an Ingress or an account. "fleetmend used-by ${question.object}" lists those that use this one.`,
    );
  // A Namespace or a Node names no credential, so finding nothing wrong with it would mean nothing.
  if (kinds.every((each) => customGroupOf(each.apiVersion) === undefined && !rowOf(each)))
    throw new Error(
      `Start from a workload, a Service, an Ingress or an account, and not from a ${kinds[0]?.kind}. "fleetmend scan" checks a whole namespace or cluster.`,
    );
  question.onProgress?.(`Reading ${question.object}`);
  const object = await findObject(cluster.kube, kinds, namespace, name);
  const sources = { cluster, reader: nearReader(cluster.kube, namespace), now };
  if (can === undefined) return whyFailing(sources, object, question);
  if (question.in) await requireNamespace(cluster.kube, question.in);
  return whyCan(
    sources,
    object,
    await parseRight(cluster, can, allNamespaces ? undefined : (question.in ?? namespace)),
  );
}
