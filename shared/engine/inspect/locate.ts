import { likelyNamespace, reporterNamespace } from '../../findings/namespaces';
import { some } from '../../util/text';
import { SECOND, timeOf } from '../../util/time';
import { joined, naming, type Words } from '../../util/words';
import { CLUSTER_ISSUER_RULE, clusterResourceNamespace, speaksForClusterIssuer } from '../clues/cert-manager';
import { lastWriteOf } from '../clues/ownership';
import { turnedUpIn } from '../clues/present';
import {
  failuresOf,
  filtered,
  isFromDeployer,
  likeliest,
  MAX_ASKED,
  type Search,
  withinReach,
  writtenByReporter,
} from '../clues/same-name';
import { collect, type Live, type Metadata, unlessForbidden } from '../kube';
import { endedAfter, type Healthy, healthy, REPORT_DELAY, type Repair } from '../repairs/repair';

const MAX_SAME_NAME = 200;

/** What a report with no certain namespace is about. `others` are namespaces with an object of the same name that fits it too. */
export type Location =
  { verdict: 'found'; namespace: string; others: string[] } | { verdict: 'unknown'; advice: Words } | Healthy;

interface Question extends Search {
  /** Where earlier reports like this one were dealt with. */
  handledIn?: string;
}

const found = (namespace: string, others: string[] = []): Location => ({ verdict: 'found', namespace, others });
const unknown = (advice: Words): Location => ({ verdict: 'unknown', advice });
const namespacesOf = (objects: Metadata[]): string[] => objects.map(({ namespace = '' }) => namespace);

/** For a complaint about an object that exists: the one of that name that has the fault. */
async function locateFaulty(
  question: Question,
  fits: (object: Live<string>) => boolean | Promise<boolean>,
): Promise<Location> {
  const { target, evidence, kube, handledIn } = question;
  const likely = likelyNamespace(evidence.fact, evidence.origin);
  const own = likely ? await kube.get({ ...target, namespace: likely }) : undefined;
  // The likeliest namespace is good enough, unless a deployer made the report or the repair would delete something.
  const isPlain = !isFromDeployer(evidence) && evidence.fact.kind !== 'secret-type-mismatch';
  if (likely && own && isPlain && (endedAfter([evidence], lastWriteOf(own.metadata)) || (await fits(own))))
    return found(likely);

  const advice = `Check by hand which ${target.kind} is meant.`;
  const undecided = (why: string, named: string[] = []): Location =>
    unknown(joined(naming(named, `The report names no namespace, and ${why}.`), advice));
  const listed = await unlessForbidden(kube.list(target, { fieldSelector: `metadata.name=${target.name}` }), undefined);
  if (!listed)
    return likely && own
      ? found(likely)
      : undecided('the chart value repairer.readNamespaces keeps fleetmend from looking everywhere');
  if (listed.length === 0) return likely ? found(likely) : undecided('none has one');
  const isNear = ({ metadata }: Live<string>): number =>
    Number([likely, target.namespace, handledIn].includes(metadata.namespace));
  const objects = listed.sort((a, b) => isNear(b) - isNear(a)).slice(0, MAX_SAME_NAME);
  const all: Metadata[] = objects.map(({ metadata }) => metadata);
  const faulty: Metadata[] = (await filtered(objects, fits)).map(({ metadata }) => metadata);

  const repaired = all.find((each) => each.namespace === handledIn && !faulty.includes(each));
  if (repaired && evidence.lastSeen < lastWriteOf(repaired) + REPORT_DELAY) {
    // A pipeline that has got past one environment may be failing on the next.
    const next = await filtered(faulty.slice(0, MAX_ASKED), async (each) =>
      (await failuresOf(kube, each)).some((at) => at >= lastWriteOf(repaired)),
    );
    if (next.length === 0 || !isFromDeployer(evidence))
      return healthy(naming([handledIn], `It has been put right in ${handledIn}.`));
  }

  const written = (await writtenByReporter(all, question)).filter(
    (each) => faulty.includes(each) || each.namespace === likely,
  );
  const reachable = await withinReach(written, question);
  // A deployer often works with other credentials than its pod's. Anything else can only mean what it can reach.
  const possible = reachable.length > 0 && !isFromDeployer(evidence) ? reachable : written;
  const candidates = possible.filter((each) => faulty.includes(each));
  const fitting = namespacesOf(await likeliest(candidates, reachable, question));
  // One that earlier reports were handed to has an incident of its own, so a later report is about another.
  const isHandedOn = (namespace: string): boolean => namespace === handledIn && namespace !== target.namespace;
  const [first, ...rest] = fitting.length > 1 ? fitting.filter((each) => !isHandedOn(each)) : fitting;
  const beyondReach = written.filter((each) => faulty.includes(each));
  const wasRepaired = possible.some((each) => lastWriteOf(each) >= evidence.firstSeen - SECOND);
  if (!first && beyondReach.length > 0 && !wasRepaired && evidence.fact.kind === 'secret-type-mismatch')
    return undecided(
      `only the one in ${some(namespacesOf(beyondReach))} fits it, which the pod's own account cannot reach`,
      namespacesOf(beyondReach),
    );
  if (!first) return healthy(`No ${target.kind} named ${target.name} that the report could mean has this fault.`);
  if (rest.length > 0) return undecided(`there is one that fits it in ${some([first, ...rest])}`, [first, ...rest]);
  const others = namespacesOf(faulty).filter((namespace) => namespace !== first);
  return found(first, others);
}

/** For a complaint that an object is missing: the namespace that it is wanted in. */
async function locateMissing({ target, evidence, kube }: Search): Promise<Location> {
  const { origin } = evidence;
  const likely = reporterNamespace(origin);
  if (likely && origin.kind !== 'Challenge') return found(likely);
  const named = kube.listMetadata(target, { fieldSelector: `metadata.name=${target.name}` });
  const sameNamed = await unlessForbidden(collect(named), []);
  const isForIssuer = await speaksForClusterIssuer(kube, origin, namespacesOf(sameNamed).includes(likely ?? ''));
  const wantedIn = isForIssuer ? await clusterResourceNamespace(kube) : likely;
  if (wantedIn) return found(wantedIn);

  const newcomer = sameNamed.find(({ creationTimestamp }) => endedAfter([evidence], timeOf(creationTimestamp)));
  if (newcomer) return turnedUpIn(newcomer);
  const wanted = isForIssuer ? CLUSTER_ISSUER_RULE : 'The report names no namespace. Find out where its client looks.';
  const present = sameNamed.length > 0 ? `exists only in ${some(namespacesOf(sameNamed))}` : 'exists nowhere';
  return unknown(joined(wanted, naming(namespacesOf(sameNamed), `A ${target.kind} of that name ${present}.`)));
}

/** Works out from live state which object a report is about, when neither its text nor its origin makes that certain. */
export function locate(repair: Repair, question: Question): Promise<Location> {
  const { fact } = question.evidence;
  const { fits } = repair;
  const isAboutAbsence = fact.kind === 'secret-missing' || fact.kind === 'serviceaccount-missing';
  return fits && !isAboutAbsence
    ? locateFaulty(question, (object) => fits(fact, object, question.kube))
    : locateMissing(question);
}
