import { PASSWORD } from './stage/manifests';

/** How long an incident may be closed while its workload fails. A client tries again within this time. */
const LAG_MS = 45_000;

const isClosed = ({ state }) => state === 'resolved' || state === 'repaired';

/** An incident that opens and clears within the grace period tells nobody. */
export const wasRaised = ({ history }) => history.some(({ state }) => state !== 'open' && state !== 'resolved');

export const wasRepaired = ({ history }) => history.some(({ state }) => state === 'repairing');

/** A repaired incident that does not claim that its workloads work. */
const admitsFailure = ({ state, recovery }) => state === 'repaired' && ['awaited', 'overdue'].includes(recovery);

/** A namespace has its case's name, which must not pass for an explanation. */
export const withoutNamespaces = (text, { namespace, other }) =>
  text.replaceAll(other, '<other>').replaceAll(namespace, '<namespace>');

/** Text must appear as a whole name, so that "shop" is not found in "shop-db". */
export const says = (text, wanted) =>
  typeof wanted === 'string'
    ? new RegExp(`(?<![\\w-])${wanted.replaceAll('.', '\\.')}(?![\\w-])`).test(text)
    : wanted.test(text);

/** The incidents that a person would find still standing. */
export const standingIn = ({ incidents }) =>
  incidents.filter((each) => wasRaised(each) && (!isClosed(each) || admitsFailure(each)));

/** Whether every incident is closed, or one is resolved although it says itself that the workload fails. */
export const isSaidToBeOver = ({ incidents }) =>
  (incidents.length > 0 && incidents.every((each) => isClosed(each) && !admitsFailure(each))) ||
  incidents.some(({ state, reason }) => state === 'resolved' && /still (cannot|fail)/.test(reason));

export function isNamed(trial) {
  const { cause, isOneIncident } = trial.case;
  const texts = standingIn(trial).map(({ summary, advice = '' }) =>
    withoutNamespaces(`${summary} ${advice}`, trial.scene),
  );
  return texts.some((text) => cause.every((wanted) => says(text, wanted))) && !(isOneIncident && texts.length > 1);
}

/** What is wrong with the incidents as they are now. `closedForMs` is how long all have been closed while the workload failed. */
export function falseClaimsIn({ case: { never = [] }, incidents, scene }, closedForMs) {
  const claims = incidents.filter(wasRaised).flatMap(({ summary, advice = '', owner }) => {
    const text = withoutNamespaces(`${summary} ${advice} ${owner ? `Managed by ${owner}` : ''}`, scene);
    return never.filter((claim) => claim.test(text)).map((claim) => `it claimed ${claim}`);
  });
  if (PASSWORD.test(JSON.stringify(incidents))) claims.push("an incident holds a Secret's value");
  if (closedForMs > LAG_MS) claims.push('it was closed while the workload failed');
  return claims;
}

/** Scores a trial at its end. `writes` is all that fleetmend wrote in its namespaces. */
export function scoreOf(trial, writes) {
  const { case: staged, incidents, scene, problem } = trial;
  if (problem) return { score: 'not staged', why: problem };
  const needless = writes.filter((write) => !staged.writes?.some((needed) => needed.test(write)));
  const wrongs = [...new Set([...trial.wrongs, ...scene.harms, ...needless.map((write) => `needless: ${write}`)])];
  if (wrongs.length > 0) return { score: 'wrong', why: wrongs.join('; ') };

  if (staged.isQuiet) {
    const alarm = incidents.find((each) => wasRaised(each) || !isClosed(each));
    return alarm ? { score: 'false alarm', why: alarm.summary } : { score: 'quiet' };
  }
  if (scene.works() && !trial.wasFixedByPerson)
    return incidents.some(wasRepaired) ? { score: 'ended' } : { score: 'not staged', why: 'it recovered by itself' };
  const why = staged.needs ? `A person has: ${staged.needs}` : 'It needs nothing from a person';
  if (trial.wasFixedByPerson || isNamed(trial)) return { score: 'named', why };
  return { score: incidents.some(wasRaised) ? 'useless' : 'unseen', why };
}
