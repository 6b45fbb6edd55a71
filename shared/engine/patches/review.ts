import { joined } from '../../util/words';
import type { SecretSource } from '../clues/secret-sources';
import { type KubeReader, whyUnreadable } from '../kube';
import type { ResultOf } from '../protocol/messages';
import type { Target } from '../repairs/repair';
import { isPatch, type Run } from '../steps/run';
import { grantOf, isGrant, readRbacFor, whyNeeded } from './coverage';
import { canBeRetired, whyRunNeeded } from './needless';
import { suppliedBy } from './renew';
import { standingsOf } from './standing';

/** How an incident's repairs stand in their cluster. It holds names and dates, never values. */
export type Review = ResultOf<'review'>;

interface ReviewOptions {
  kube: KubeReader;
  /** For the lists of roles and bindings, which may be shared, as retirement reads them again. */
  lists?: KubeReader;
  secretSources: SecretSource[];
}

/** For patches that are no grants. What cannot be read keeps one in place, and does not hold up its renewal. */
async function needOf(runs: Run[], kube: KubeReader): Promise<Pick<Review, 'neededBecause' | 'isCovered'>> {
  if (runs.length === 0 || !runs.every(canBeRetired)) return {};
  for (const run of runs) {
    const neededBecause = await whyRunNeeded(run, kube).catch((error) => whyUnreadable(error) ?? Promise.reject(error));
    if (neededBecause) return { neededBecause, isCovered: false };
  }
  return { isCovered: true };
}

/** Looks at the applied runs of one incident. It changes nothing. */
export async function review(
  target: Target,
  stored: Run[],
  { kube, lists = kube, secretSources }: ReviewOptions,
): Promise<Review> {
  try {
    const runs = await Promise.all(stored.map(async (run) => ({ ...run, standings: await standingsOf(run, kube) })));
    const standings = Object.fromEntries(runs.map((run) => [run.id, run.standings]));
    const grant = grantOf(target, runs.filter(isGrant));
    if (grant.objects.length > 0) {
      const neededBecause = whyNeeded(grant, await readRbacFor(grant, lists));
      return { standings, neededBecause, isCovered: !neededBecause };
    }
    const secrets = await Promise.all(runs.map((run) => suppliedBy(run, secretSources, kube)));
    return { standings, secret: secrets.find(Boolean), ...(await needOf(runs.filter(isPatch), kube)) };
  } catch (error) {
    const why = whyUnreadable(error);
    if (!why) throw error;
    return { standings: {}, refusal: joined('It cannot be reviewed.', why) };
  }
}
