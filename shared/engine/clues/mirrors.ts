import { matchesGlob } from '../../util/text';
import { naming } from '../../util/words';
import { type Metadata, pathOf, type Ref } from '../kube';
import type { ExpectedMaker } from './expected-makers';

// Tools that copy a Secret to other namespaces, as annotations on the original tell them to.

const REFLECTOR = 'reflector.v1.k8s.emberstack.com/reflection-';
const REPLICATOR = 'replicator.v1.mittwald.de/';

type Annotations = Record<string, string>;

/**
 * Whether a list of patterns surely leaves a namespace out. They are regular expressions that anyone may write, so they
 * are never run. Only names and `.*` are understood.
 */
function leavesOut(list: string | undefined, namespace: string): boolean {
  const globs = (list ?? '').split(',').map((each) =>
    each
      .trim()
      .replace(/^\^|\$$/g, '')
      .replace(/\.[*+]/g, '*'),
  );
  return globs.every((glob) => /^[a-z0-9*-]+$/.test(glob) && !matchesGlob(glob, namespace));
}

/** The tool, and the change to the original's annotations that is needed, if one is. */
function mirrorIn(annotations: Annotations, namespace: string): { tool: string; change?: string } | undefined {
  const addTo = (...keys: string[]): string | undefined => {
    const lacking = keys.filter((key) => leavesOut(annotations[key], namespace));
    return lacking.length > 0 ? `add ${namespace} to ${lacking.join(' and ')}` : undefined;
  };
  if (annotations[`${REFLECTOR}allowed`]?.toLowerCase() === 'true') {
    const isOff = annotations[`${REFLECTOR}auto-enabled`]?.toLowerCase() !== 'true';
    const changes = [
      addTo(`${REFLECTOR}allowed-namespaces`, `${REFLECTOR}auto-namespaces`),
      isOff && `set ${REFLECTOR}auto-enabled to "true", which copies it to every namespace that those lists allow`,
    ];
    return { tool: 'Reflector', change: changes.filter(Boolean).join(', and ') || undefined };
  }
  if (`${REPLICATOR}replicate-to` in annotations)
    return { tool: 'Replicator', change: addTo(`${REPLICATOR}replicate-to`) };
  if (`${REPLICATOR}replicate-to-matching` in annotations) return { tool: 'Replicator' };
  return 'kubed.appscode.com/sync' in annotations ? { tool: 'Config Syncer' } : undefined;
}

/** `sameNamed` are the Secrets of the same name in other namespaces. */
export function mirrorOf({ namespace = '' }: Ref, sameNamed: Metadata[]): ExpectedMaker | undefined {
  for (const { name = '', namespace: home, annotations = {} } of sameNamed) {
    const mirror = mirrorIn(annotations, namespace);
    if (!mirror) continue;
    const original = `Secret ${pathOf({ namespace: home, name })}`;
    const advice = mirror.change
      ? `If ${namespace} may have its values, ask the owner of ${original} to ${mirror.change}. If something else writes that Secret, change the annotations there.`
      : `Check that ${mirror.tool} runs, and that the annotations of ${original} select ${namespace}.`;
    return {
      state: naming([home], `${original} is marked for ${mirror.tool} to copy, but no copy has come to ${namespace}.`),
      advice: naming([home], advice),
    };
  }
  return undefined;
}
