import { TOKEN_TYPE } from '../../findings/names';
import type { Use } from '../graph/around';
import type { KubeReader, Ref } from '../kube';
import { usesTo } from './needs';
import { ifReadable } from './readable';
import { areSiblings, type Candidate, describeGuess, guessAmong, type Likeness, type Wanted, wantedBy } from './slips';
import { isMisspelt } from './spelling';

/** In a namespace with more Secrets than this, only their names are compared. */
const MAX_READ = 500;
const NOT_HELM_STORAGE = 'type!=helm.sh/release.v1';
const COMMON_KEY = /^(?:user(?:name)?|pass(?:word)?|token|key|secret|host|port|url|uri|database|(?:tls|ca)\.\w+)$/i;
/** A client library or a protocol chooses these, so every Secret for that service has them. */
const STANDARD_KEY =
  /^(?:aws|azure|arm|google|pg|postgres|mysql|mariadb|mongo|redis|smtp|db|database|client|api|access.?key.|secret.?(?:access.?)?key)/i;

export interface MeantSecret {
  name: string;
  likeness: Likeness;
  /** Why it seems to be the one. */
  sentence: string;
  /** Whether the signs are strong enough to offer its values to the workload. A guess that is less sure is only named. */
  isLikely: boolean;
  /** Whether the references may be edited to name it. */
  isSure: boolean;
}

async function secretsIn(kube: KubeReader, namespace: string | undefined): Promise<Omit<Candidate, 'isUsed'>[]> {
  const options = { namespace, fieldSelector: NOT_HELM_STORAGE };
  const secrets: Omit<Candidate, 'isUsed'>[] = [];
  for await (const { name = '' } of kube.listMetadata('Secret', options)) secrets.push({ name });
  if (secrets.length === 0 || secrets.length > MAX_READ) return secrets;
  const withKeys: typeof secrets = [];
  for await (const { metadata, type, data = {} } of kube.stream('Secret', options))
    withKeys.push({ name: metadata.name, type, keys: Object.keys(data) });
  return withKeys;
}

const isUnusual = (key: string): boolean => !COMMON_KEY.test(key) && !STANDARD_KEY.test(key);

/** A Secret that something else uses is probably that workload's own, whatever its name. */
function isLikely(candidate: Candidate, likeness: Likeness, { name, keys = [] }: Wanted): boolean {
  const { isUsed, type, keys: held = [] } = candidate;
  if (areSiblings(candidate.name, name, likeness)) return false;
  if (isUsed || type === TOKEN_TYPE || held.length === 0 || !keys.every((key) => held.includes(key))) return false;
  if (likeness !== 'only-one-that-fits') return true;
  // The keys are the only sign here. So it must have just those, and several that few other Secrets would have.
  return held.length === keys.length && keys.filter(isUnusual).length >= 2;
}

/** The Secret beside a missing one that its users most likely meant. `uses` are all references in the namespace. */
export async function meantSecret(kube: KubeReader, ref: Ref<'Secret'>, uses: Use[]): Promise<MeantSecret | undefined> {
  const used = new Set(uses.flatMap(({ to }) => (to.kind === 'Secret' ? to.name : [])));
  const candidates = ((await ifReadable(secretsIn(kube, ref.namespace))) ?? [])
    .filter(({ name }) => name !== ref.name)
    .map((each) => ({ ...each, isUsed: used.has(each.name) }));
  const wanted = wantedBy(ref.name, usesTo(uses, ref));
  const { meant, likeness, isSure = false } = guessAmong('Secret', candidates)(wanted) ?? {};
  if (!meant || !likeness) return undefined;
  const sentence = describeGuess(`Secret ${meant.name}`, likeness, wanted);
  const userNames = uses.map(({ by }) => by.name);
  return {
    name: meant.name,
    likeness,
    sentence,
    isLikely: isLikely(meant, likeness, wanted),
    isSure: isSure && (meant.isUsed || !isMisspelt(meant.name, ref.name, userNames)),
  };
}
