import type { FactOf } from '../../findings/schema';
import { secretUsesOf } from '../../graph/secret-uses';
import { some } from '../../util/text';
import { joined } from '../../util/words';
import { describeFields, isNoLongerNeeded, usesNear, usesTo, written } from '../clues/needs';
import { ownerOf } from '../clues/ownership';
import { foundPresent } from '../clues/present';
import { nearKey, onlyNearKey } from '../clues/slips';
import { isMisspelt } from '../clues/spelling';
import { flawHandOver } from '../clues/value-flaws';
import type { Edit } from '../edits/edit';
import { editsOfUsers } from '../edits/origin';
import type { Use } from '../graph/around';
import { describeRef, type KubeReader, type Live, manifestOf, type Ref } from '../kube';
import { type Fix, healthy, type Inspection, type Outcome } from './repair';

export type Fault = FactOf<'secret-missing' | 'secret-key-missing' | 'owner-ref-invalid' | 'producer-failed'>;

const MAX_ADVISED_KEYS = 5;

export const fixFor = (ref: Ref, keys: string[], type?: string): Fix => ({
  note: "Have the workload's chart or your secret manager supply this, with real values.",
  manifests: [manifestOf(ref, { type, stringData: Object.fromEntries(keys.map((key) => [key, '<value>'])) })],
});

/** Which field reads a missing key, and which key it probably means. */
function adviceOnKey(key: string, held: string[], uses: Use[]): string | undefined {
  const readers = uses.flatMap((use) => {
    const at = use.keys?.indexOf(key) ?? -1;
    return at >= 0 && use.use === 'data' ? { ...use, path: use.keyPaths?.[at] ?? use.path } : [];
  });
  const [fields, near] = [describeFields(readers), nearKey(key, held)];
  if (!near) return fields && `${key} is named in ${fields}.`;
  return `Its key ${near} is probably the one that was meant by ${key}.${fields ? ` Change ${fields} to ${near}.` : ''}`;
}

/** There are edits only if each missing key has one near key, and the Secret's own key is not the misspelt one. */
async function keyEdits(kube: KubeReader, missing: string[], held: string[], uses: Use[]): Promise<Edit[] | undefined> {
  const readersOf = (key: string): Use[] => uses.filter(({ use, keys }) => use === 'data' && keys?.includes(key));
  const variables = uses.flatMap(({ variable }) => variable ?? []);
  const slips: (Use & { from: string; meant: string })[] = [];
  for (const from of missing) {
    const meant = onlyNearKey(from, held);
    const readers = written(readersOf(from));
    if (!meant || readers.length === 0) return undefined;
    if (readersOf(meant).length === 0 && isMisspelt(meant, from, variables)) return undefined;
    slips.push(...readers.map((use) => ({ ...use, from, meant })));
  }
  return editsOfUsers(kube, slips, (origin, { to, from, meant }) => ({
    change: 'secret-key',
    ...origin,
    secret: to.name,
    from,
    to: meant,
  }));
}

/** For a Secret that exists. The kubelet names only the first key that it misses, so the pods are asked for the rest. */
export async function inspectKeys(
  ref: Ref<'Secret'>,
  secret: Live<'Secret'>,
  inspection: Inspection<Fault>,
  pods: (Live<'Pod'> | undefined)[],
): Promise<Outcome<'secret-missing' | 'secret-key-missing'>> {
  const reported = inspection.evidence.flatMap(({ fact }) => (fact.kind === 'secret-key-missing' ? [fact.key] : []));
  const read = pods
    .filter((pod) => reported.length > 0 && pod?.metadata.namespace === ref.namespace)
    .flatMap((pod) => secretUsesOf(pod?.spec))
    .flatMap(({ name, keys = [], optional }) => (name === ref.name && !optional ? keys : []));
  const held = Object.keys(secret.data ?? {});
  const keys = [...new Set([...reported, ...read])].filter((key) => !held.includes(key)).sort();
  if (keys.length === 0 && reported.length > 0 && inspection.evidence.length === reported.length)
    return healthy(`${describeRef(ref)} has the key ${some(reported)}.`);
  if (keys.length === 0)
    return flawHandOver(inspection, secret) ?? foundPresent(ref, secret.metadata, inspection, 'secret-missing');
  if (await isNoLongerNeeded(inspection, { ref, heldKeys: held }))
    return healthy('No workload reads a key that it lacks any longer.');
  const uses = usesTo(await usesNear(inspection.kube, ref), ref);
  const owner = ownerOf(secret.metadata)?.description;
  const edits = await keyEdits(inspection.kube, keys, held, uses);
  const note = 'Correct the key where it is read, or else add it to the Secret.';
  const add = `Add what is missing${owner ? ` in the ${owner}, which writes it` : ''}`;
  return {
    ...{ verdict: 'diagnosis', code: 'secret-key-missing', mayClear: true, owner },
    summary: `${describeRef(ref)} lacks the key${keys.length > 1 ? 's' : ''} ${some(keys)}.`,
    advice: joined(
      ...keys.slice(0, MAX_ADVISED_KEYS).map((key) => adviceOnKey(key, held, uses)),
      held.length > 0
        ? `Its keys are: ${some(held, 10)}. ${add}, or point the workload at one of those.`
        : `It has no keys. ${add}.`,
    ),
    fix: { ...fixFor(ref, keys), ...(edits && { note, edits }) },
  };
}
