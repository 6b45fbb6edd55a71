import { joined, type Words } from '../../util/words';
import type { SecretSource } from '../clues/secret-sources';
import { type KubeReader, whyUnreadable } from '../kube';
import type { Target } from '../repairs/repair';
import type { Run } from '../steps/run';
import type { Standing } from '../steps/step';
import { grantOf, isGrant, readRbacFor, whyNeeded } from './coverage';
import { type SuppliedSecret, suppliedBy } from './renew';
import { standingsOf } from './standing';
/** How an incident's repairs stand in their cluster. It holds names and dates, never values. */
export interface Review {
  /** By run, one for each step. */
  standings: Record<string, Standing[]>;
  /** For a grant: why it must stay. */
  neededBecause?: Words;
  /** Set for a grant that can be retired. */
  isCovered?: boolean;
  secret?: SuppliedSecret;
  /** Why the cluster would not show it, if it would not. */
  refusal?: Words;
}

interface ReviewOptions {
  kube: KubeReader;
  /** For the lists of roles and bindings, which may be shared, as retirement reads them again. */
  lists?: KubeReader;
  secretSources: SecretSource[];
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
    return { standings, secret: secrets.find(Boolean) };
  } catch (error) {
    const why = whyUnreadable(error);
    if (!why) throw error;
    return { standings: {}, refusal: joined('It cannot be reviewed.', why) };
  }
}
