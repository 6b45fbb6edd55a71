import { canonical } from '../../util/text';
import { iso } from '../../util/time';
import { startOf } from '../clues/old-values';
import { keysOf, readingsOf } from '../clues/readings';
import { isSureAmong, lastChangeOf, type ValueChange } from '../clues/value-changes';
import type { Pod } from '../clues/workloads';
import type { Reference } from '../graph/references';
import { type KubeReader, type Ref, secretRef } from '../kube';
import { keyOf } from '../scan/inventory';
import type { Credential } from './credential';

// A variable, or a file that is mounted by subPath, keeps the value that it had when its container started.

/** Pods are read before Secrets, so this stands for whichever keys the Secret turns out to have. */
const EVERY_KEY = '*';
const MAX_KEYS = 100;

/** The pods of one workload that were given the same keys of a Secret. */
interface Holding {
  workload: Ref<string>;
  keys: string[];
  /** For each pod, when it was given them. */
  starts: number[];
}

/** Remembers when each pod was given the values that it cannot be given again. */
export class Holders {
  readonly #bySecret = new Map<string, Map<string, Holding>>();

  take(pod: Pod, workload: Ref<string>, references: Reference[]): void {
    const fixed = references.filter(({ how, mounts }) => how === 'variable' || mounts?.some(({ subPath }) => subPath));
    for (const name of new Set(fixed.map(({ to }) => to.name))) {
      const mounted = fixed.flatMap(({ to, mounts = [] }) => (to.name === name ? mounts : []));
      const startByKey = new Map<string, number>();
      for (const { key, container, how } of readingsOf(pod, name, [
        EVERY_KEY,
        ...mounted.flatMap(({ key }) => key ?? []),
      ])) {
        const start = how === 'file' ? undefined : startOf(pod, container);
        if (start !== undefined) startByKey.set(key, Math.min(start, startByKey.get(key) ?? start));
      }
      for (const start of new Set(startByKey.values())) {
        const keys = [...startByKey.keys()].filter((key) => startByKey.get(key) === start);
        this.#holding(secretRef(workload.namespace, name), workload, keys).starts.push(start);
      }
    }
  }

  /** Those with a pod that started before a time. */
  before(secret: Ref<string>, time: number): Holding[] {
    const holdings = [...(this.#bySecret.get(keyOf(secret))?.values() ?? [])];
    return holdings.filter(({ starts }) => starts.some((start) => start < time));
  }

  #holding(secret: Ref<string>, workload: Ref<string>, keys: string[]): Holding {
    const holdings = this.#bySecret.get(keyOf(secret)) ?? new Map<string, Holding>();
    const id = [keyOf(workload), ...keys].join(' ');
    const holding = holdings.get(id) ?? { workload, keys, starts: [] };
    this.#bySecret.set(keyOf(secret), holdings.set(id, holding));
    return holding;
  }
}

/** The same client, but it asks for each list once. Every key of a Secret needs the same revisions of a Helm release. */
function listingOnce(kube: KubeReader): KubeReader {
  const lists = new Map<string, Promise<unknown>>();
  const list = (...request: Parameters<KubeReader['list']>): Promise<unknown> => {
    const listed = lists.get(canonical(request)) ?? kube.list(...request);
    lists.set(canonical(request), listed);
    return listed;
  };
  return { ...kube, list: list as KubeReader['list'] };
}

/** The workloads whose pods were given a key before it last changed. It reads the Secret again, to see which keys did. */
export async function staleAmong(
  kube: KubeReader,
  { namespace, name }: Ref<string>,
  holdings: Holding[],
): Promise<NonNullable<Credential['staleIn']>> {
  const secret = await kube.get(secretRef(namespace, name));
  if (!secret) return [];
  const heldBy = ({ keys }: Holding): string[] =>
    keysOf(secret).filter((key) => keys.includes(key) || keys.includes(EVERY_KEY));
  const [changes, reader] = [new Map<string, ValueChange>(), listingOnce(kube)];
  for (const key of [...new Set(holdings.flatMap(heldBy))].slice(0, MAX_KEYS))
    changes.set(key, await lastChangeOf(reader, secret, key));

  const byWorkload = new Map<string, NonNullable<Credential['staleIn']>[number]>();
  for (const holding of holdings) {
    const [keys, { workload, starts }] = [heldBy(holding), holding];
    const missed = keys.flatMap((key) => changes.get(key) ?? []).filter(({ at }) => starts.some((start) => start < at));
    const at = Math.max(...missed.map((change) => change.at));
    const pods = starts.filter((start) => start < at).length;
    if (pods <= (byWorkload.get(keyOf(workload))?.pods ?? 0)) continue;
    const isSure = missed.some((change) => isSureAmong(keys, change));
    byWorkload.set(keyOf(workload), { ...workload, pods, changedAt: iso(at), isSure });
  }
  return [...byWorkload.values()];
}
